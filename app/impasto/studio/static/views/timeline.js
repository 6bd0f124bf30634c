// The Timeline view: key pictures in a row, and a video through them.

import { button, byId, drawList, element, range } from "../page/dom.js";
import { mirror } from "../page/mirror.js";
import { waitFor } from "../page/notices.js";
import { download } from "../page/server.js";
import { state, update, watch } from "../page/state.js";
import { setTile, tile } from "../page/widgets.js";

const MOST_KEYS = 36;

/** Add pictures to the end of the timeline. */
export function addKeys(pictures) {
  if (state.keys.length + pictures.length > MOST_KEYS) {
    throw new Error(`A timeline holds up to ${MOST_KEYS} keys. Remove some first, or add pictures one by one.`);
  }
  update({ keys: [...state.keys, ...pictures.map((picture) => ({ picture }))] });
}

/** Set up the row of keys and the button that makes the video. */
export function setUpTimeline() {
  watch(() => state.keys, drawKeys);

  const request = () => (state.view === "timeline" ? { pictures: state.keys.map((key) => key.picture) } : null);
  mirror(byId("keys"), "draw", request, (images) => {
    byId("keys")
      .querySelectorAll(".tile")
      .forEach((made, index) => {
        setTile(made, images[index] ?? "", `Key ${index + 1}`);
      });
  });

  byId("make-video").onclick = () => waitFor(download("video", { keys: state.keys }, "video.mp4"), "Making the video…");
}

function drawKeys(keys) {
  const cards = drawList(byId("keys"), range(keys.length), keyCard);
  cards.forEach((card, index) => {
    card.querySelector(".earlier").disabled = index === 0;
    card.querySelector(".later").disabled = index === keys.length - 1;
  });
  byId("no-keys").hidden = keys.length >= 2;
  byId("video-settings").hidden = keys.length < 2;
}

/** Make the card for the key at `index`. The cards stay in place, and the keys move through them. */
function keyCard(index) {
  const name = `key ${index + 1}`;
  const picture = tile(() => update({ inspected: state.keys[index].picture }));
  const earlier = button("←", () => swap(index, index - 1), {
    className: "earlier",
    ariaLabel: `Move ${name} earlier`,
  });
  const later = button("→", () => swap(index, index + 1), { className: "later", ariaLabel: `Move ${name} later` });
  const remove = button("Remove", () => update({ keys: state.keys.toSpliced(index, 1) }), {
    ariaLabel: `Remove ${name}`,
    className: "once",
  });
  return element("li", {}, picture, element("div", { className: "row" }, earlier, later, remove));
}

function swap(index, other) {
  update({ keys: state.keys.with(index, state.keys[other]).with(other, state.keys[index]) });
}
