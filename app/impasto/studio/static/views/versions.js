// Says which model the page uses, and offers the choice when that model has been trained again.
//
// The page never changes its model by itself, unless the user has asked it to follow a run.

import { INITIAL_STATE } from "../page/address.js";
import { knownConditions } from "../page/conditions.js";
import { byId, setOptions } from "../page/dom.js";
import { ask, listModels } from "../page/server.js";
import { announce, onEveryChange, state, storedState, update, watch } from "../page/state.js";

const POLL_MS = 3000;

/** The server's last word on the model: its `name`, its `versions`, and the fingerprint of the `latest`. */
let listing;

/** Set up the header and the banner, and keep asking the server whether there is a newer model. */
export function setUpVersions(firstListing) {
  listing = firstListing;
  document.title = `${listing.name} · Impasto`;
  byId("model-name").textContent = listing.name;
  byId("version").onchange = () => useModel(byId("version").value, { isFollowing: false });
  byId("use-latest").onclick = () => useModel(listing.latest);
  byId("follow").onclick = () => useModel(listing.latest, { isFollowing: true });
  byId("stay").onclick = () => update({ declined: listing.latest });
  byId("afresh").onclick = () => update({ ...INITIAL_STATE, model: state.model, declined: state.declined });
  byId("unfollow").onclick = () => update({ isFollowing: false });
  watch(() => [state.model, state.declined, state.isFollowing, state.view], draw);

  let wasUnreachable = false;
  async function poll() {
    if (document.hidden) {
      return;
    }
    try {
      await refreshVersions();
    } catch {
      // A request of the user's own will say that the studio is down. Once it is back, those are tried again.
      wasUnreachable = true;
      return;
    }
    if (wasUnreachable) {
      wasUnreachable = false;
      announce();
    }
    if (state.isFollowing && state.model !== listing.latest && isOnlyWatching()) {
      await useModel(listing.latest, {}, "follow");
    }
  }
  setInterval(poll, POLL_MS);
  addEventListener("focus", poll);
}

/** Ask the server for the model's versions again. */
export async function refreshVersions() {
  listing = await listModels();
  draw();
}

/** Wait until the state names a model that the server has. Until then, only the banner is of use. */
export function untilModelIsAvailable() {
  return new Promise((resolve) => {
    function check() {
      if (isAvailable(state.model)) {
        resolve();
      }
    }
    onEveryChange(check);
    check();
  });
}

/** Return whether the server can open the model with this fingerprint. */
export function isAvailable(fingerprint) {
  return listing.versions.some((version) => version.fingerprint === fingerprint);
}

/**
 * Go on with another model, and make further `changes` to the state.
 *
 * The view, the seeds and the conditions come along. Refined pictures and the timeline belong to their model,
 * so they stay behind, and return when the user comes back to it.
 */
export async function useModel(fingerprint, changes = {}, gesture = null) {
  const { fields } = await ask("about", {}, { fingerprint });
  const { view, psi, firstSeed, isFollowing } = state;
  update(
    {
      ...(storedState(fingerprint) ?? INITIAL_STATE),
      model: fingerprint,
      declined: listing.latest,
      conditions: knownConditions(state.conditions, fields),
      inspected: [],
      ...{ view, psi, firstSeed, isFollowing },
      ...changes,
    },
    gesture,
  );
}

/** Return whether the model can change without pulling a picture from under the user's hands. */
function isOnlyWatching() {
  return state.view === "create" && state.inspected.length === 0;
}

function draw() {
  const isGone = !isAvailable(state.model);
  const isSuperseded = state.model !== listing.latest && state.declined !== listing.latest;
  const willFollow = state.isFollowing && state.view === "create";

  const options = listing.versions.map(({ fingerprint, label }) => ({ value: fingerprint, label }));
  setOptions(byId("version"), options);
  byId("version").value = state.model;
  byId("version").hidden = options.length < 2;
  byId("model-summary").textContent = options.length < 2 && !isGone ? options[0].label : "";
  byId("unfollow").hidden = !state.isFollowing;

  byId("model-changed").hidden = !isGone && (!isSuperseded || willFollow);
  byId("model-changed-text").textContent = isGone
    ? `This page was made with the model ${state.model}, which is no longer here.`
    : "There is a newer model. This page still draws with the earlier one.";
  byId("stay").hidden = isGone;
  byId("follow").hidden = !listing.is_run || state.isFollowing;
}
