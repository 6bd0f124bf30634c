// The Keep view: the favourites, which are PNG files beside the model.

import { button, byId, element } from "../page/dom.js";
import { mirror } from "../page/mirror.js";
import { ask, modelAddress } from "../page/server.js";
import { state, update, watch } from "../page/state.js";
import { setTile, tile } from "../page/widgets.js";
import { addKeys } from "./timeline.js";
import { isAvailable, useModel } from "./versions.js";

/** Set up the wall of favourites. */
export function setUpKeep() {
  const wall = byId("favourites");
  let drawn = "";

  function draw(favourites) {
    // The click that brings the window to the front reads the list again, and must still find its button.
    const wanted = JSON.stringify([state.model, favourites]);
    if (wanted === drawn) {
      return;
    }
    drawn = wanted;
    const hadFocus = wall.contains(document.activeElement);
    wall.replaceChildren(...favourites.map((favourite) => card(favourite, refresh)));
    if (hadFocus) {
      wall.querySelector(".tile")?.focus();
    }
    byId("no-favourites").hidden = favourites.length > 0;

    const own = favourites.filter((favourite) => favourite.model === state.model && favourite.picture !== null);
    byId("all-to-timeline").hidden = own.length < 2;
    byId("all-to-timeline").onclick = () => {
      addKeys(own.map((favourite) => favourite.picture).reverse());
      update({ view: "timeline" });
    };
  }

  const refresh = mirror(wall, "favourites", () => (state.view === "keep" ? {} : null), draw);
  // Files are renamed and added outside the page, so the list is read again whenever the user comes back to it.
  watch(() => state.view, refresh, { immediately: false });
  addEventListener("focus", refresh);
}

function card(favourite, refresh) {
  const { name } = favourite;
  const picture = tile(() => open(favourite));
  setTile(picture, modelAddress(`favourites/${encodeURIComponent(name)}`), `Open ${name}`, note(favourite));

  async function remove() {
    await ask("remove-favourite", { name });
    refresh();
  }
  const removeButton = button("Remove", remove, { ariaLabel: `Remove ${name}` });
  return element("figure", {}, picture, element("figcaption", {}, element("span", {}, name), removeButton));
}

function note({ model, picture }) {
  if (picture === null) {
    return "Cannot be opened";
  }
  return model === state.model ? "" : "From another model";
}

/** Open a favourite in the large view, with the model that made it. */
async function open({ name, model, picture, problem }) {
  if (picture === null) {
    throw new Error(problem);
  }
  if (model === state.model) {
    update({ inspected: picture });
  } else if (isAvailable(model)) {
    await useModel(model, { inspected: picture, isFollowing: false });
  } else {
    throw new Error(
      `${name} is from the model ${model}, which is no longer here. Invert it to bring it into this one.`,
    );
  }
}
