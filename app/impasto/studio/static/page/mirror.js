// Keeps a region of the page showing the server's answer to whatever the state asks for.

import { showError } from "./notices.js";
import { ask } from "./server.js";
import { onEveryChange, state } from "./state.js";

/**
 * Call `draw(answer, request)` whenever `requestOf(state)` changes. It returns null when nothing is needed.
 *
 * Only one request is under way at a time. So a late answer cannot replace a newer one, and a burst of
 * changes costs two requests: the first and the last. While the region does not match the state it has the
 * class `stale`, and while an answer is awaited it is `aria-busy`.
 *
 * The function that this returns asks again, for when something has changed on the server's side.
 */
export function mirror(region, endpoint, requestOf, draw) {
  let revision = 0;
  let shown = null;
  let isAsking = false;

  /** Identify the answer that the region should show. */
  function wanted() {
    const request = requestOf(state);
    return request === null ? shown : JSON.stringify([state.model, revision, request]);
  }

  function markRegion() {
    const isStale = wanted() !== shown;
    region.classList.toggle("stale", isStale);
    region.ariaBusy = isStale && isAsking;
  }

  /** Ask once, and return false if the answer that is wanted cannot be had. */
  async function askOnce() {
    const asked = wanted();
    const request = requestOf(state);
    const isWanted = () => wanted() === asked;
    try {
      const answer = await ask(endpoint, request, { isWanted });
      // An answer on the way to the wanted one is drawn too, so that pictures follow a slider as it moves.
      if (wanted() !== shown) {
        draw(answer, request);
        shown = asked;
      }
    } catch (error) {
      if (isWanted()) {
        showError(error.message);
        return false;
      }
    }
    return true;
  }

  async function catchUp() {
    if (!isAsking) {
      isAsking = true;
      let canGoOn = true;
      while (canGoOn && wanted() !== shown) {
        markRegion();
        canGoOn = await askOnce();
      }
      isAsking = false;
    }
    markRegion();
  }

  onEveryChange(catchUp);
  catchUp();
  return () => {
    revision += 1;
    return catchUp();
  };
}

/** Return whether a mirrored region shows what the state asks for. */
export function isUpToDate(region) {
  return !region.classList.contains("stale");
}
