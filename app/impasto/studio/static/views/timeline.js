// The Timeline view: key pictures in a row, each with the time and the easing of the way to the next.

import { describeConditions } from "../page/conditions.js";
import { button, byId, drawList, element, range, setOptions } from "../page/dom.js";
import { mirror } from "../page/mirror.js";
import { state, update, watch } from "../page/state.js";
import { setTile, THUMBNAIL_SIZE, tile } from "../page/widgets.js";

const MOST_KEYS = 36;
const NEW_KEY = { seconds: 2, easing: "linear" };
const EASINGS = [
  { value: "linear", label: "Flowing" },
  { value: "ease-in", label: "Slow start" },
  { value: "ease-out", label: "Slow end" },
  { value: "ease-in-out", label: "Slow start and end" },
];

/** Add pictures to the end of the timeline. */
export function addKeys(pictures) {
  if (state.keys.length + pictures.length > MOST_KEYS) {
    throw new Error(`A timeline holds up to ${MOST_KEYS} keys. Remove some first, or add pictures one by one.`);
  }
  update({ keys: [...state.keys, ...pictures.map((picture) => ({ picture, ...NEW_KEY }))] });
}

/** Set up the row of keys. */
export function setUpTimeline() {
  watch(() => [state.keys, state.video.loop], drawKeys);

  function request() {
    const pictures = state.keys.map((key) => key.picture);
    return state.view === "timeline" ? { pictures, size: THUMBNAIL_SIZE } : null;
  }
  mirror(byId("keys"), "draw", request, (images) => {
    const tiles = byId("keys").querySelectorAll(".tile");
    tiles.forEach((made, index) => {
      setTile(made, images[index] ?? "", `Key ${index + 1}`);
    });
  });
}

function drawKeys() {
  const { keys } = state;
  const cards = drawList(byId("keys"), range(keys.length), keyCard);
  cards.forEach((card, index) => {
    const isLast = index === keys.length - 1;
    card.querySelector(".hint").textContent = describeKey(keys[index].picture);
    const seconds = card.querySelector("input");
    // An equal number is left as it is being typed.
    if (seconds.valueAsNumber !== keys[index].seconds) {
      seconds.value = keys[index].seconds;
    }
    card.querySelector("select").value = keys[index].easing;
    // Without a loop, no way leads on from the last key.
    card.querySelector(".way").hidden = isLast && !state.video.loop;
    card.querySelector(".earlier").disabled = index === 0;
    card.querySelector(".later").disabled = isLast;
  });
  byId("no-keys").hidden = keys.length >= 2;
}

function describeKey([start, ...edits]) {
  const parts = start.kind === "seed" ? [`Seed ${start.seed}`, describeConditions(start.conditions)] : ["From a file"];
  if (edits.length > 0) {
    parts.push(edits.length === 1 ? "1 edit" : `${edits.length} edits`);
  }
  return parts.filter((part) => part !== "").join(", ");
}

/** Make the card for the key at `index`. The cards stay in place, and the keys move through them. */
function keyCard(index) {
  const picture = tile(() => update({ inspected: state.keys[index].picture }));
  return element("li", {}, picture, orderButtons(index), wayControls(index), element("p", { className: "hint" }));
}

function orderButtons(index) {
  const name = `key ${index + 1}`;
  const swapWith = (other) =>
    update({ keys: state.keys.with(index, state.keys[other]).with(other, state.keys[index]) });
  const remove = () => update({ keys: state.keys.toSpliced(index, 1) });
  return element(
    "div",
    { className: "row" },
    button("←", () => swapWith(index - 1), { className: "earlier", ariaLabel: `Move ${name} earlier` }),
    button("→", () => swapWith(index + 1), { className: "later", ariaLabel: `Move ${name} later` }),
    button("Remove", remove, { className: "once", ariaLabel: `Remove ${name}` }),
  );
}

/** Make the controls for the way from one key to the next. */
function wayControls(index) {
  function change(changes, gesture = null) {
    update({ keys: state.keys.with(index, { ...state.keys[index], ...changes }) }, gesture);
  }

  const seconds = element("input", { type: "number", min: 0.1, max: 3600, step: "any", required: true });
  seconds.ariaLabel = `Seconds after key ${index + 1}`;
  seconds.oninput = () => {
    if (seconds.checkValidity()) {
      change({ seconds: seconds.valueAsNumber }, seconds);
    }
  };
  // Whatever is no valid number gives way to the last that was.
  seconds.onblur = drawKeys;

  const easing = element("select", { ariaLabel: `Easing after key ${index + 1}` });
  easing.onchange = () => change({ easing: easing.value });
  setOptions(easing, EASINGS);
  return element("div", { className: "way row" }, seconds, "seconds", easing);
}
