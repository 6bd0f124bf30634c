// Pictures as lists of steps, and the history of the one that is being refined.
//
// The first step of a picture is its start: a seed with conditions, or a latent that the server has stored.
// Every further step is an edit. The server's steps.py lists the kinds. Because a picture is only this
// description, Confirm, Undo and Redo change the state at once and never wait for the server.

import { state, update } from "./state.js";

const SEED_LIMIT = 2 ** 32;
const STARTS = ["seed", "stored"];
/** Beyond this many steps, the pictures that were refined before the current one are forgotten. */
const REMEMBERED_STEPS = 200;

/** Return a seed that is short enough to read. */
export function randomSeed() {
  return Math.floor(Math.random() * 1e6);
}

/** Return `count` seeds from `first` on. */
export function seedsFrom(first, count) {
  return Array.from({ length: count }, (_, index) => (first + index) % SEED_LIMIT);
}

/** Return the picture that a seed gives under `conditions`. */
export function seedPicture(seed, conditions, psi) {
  return [{ kind: "seed", seed, conditions, truncation: { psi } }];
}

/** Return the confirmed picture in Refine. It is empty if there is none. */
export function confirmedPicture() {
  const steps = state.history.slice(0, state.position);
  const start = steps.findLastIndex((step) => STARTS.includes(step.kind));
  return start < 0 ? [] : steps.slice(start);
}

/** Return whether Refine is previewing an edit. */
export function isPreviewing() {
  return "kind" in state.pending;
}

/** Return the picture in the centre of Refine: the confirmed one, with the edit that is being previewed. */
export function previewedPicture() {
  return isPreviewing() ? [...confirmedPicture(), state.pending] : confirmedPicture();
}

/** Return whether `edit` is the one that is being previewed, at whatever amount. */
export function isPreviewed(edit) {
  return JSON.stringify({ ...edit, amount: 0 }) === JSON.stringify({ ...state.pending, amount: 0 });
}

/** Return the amount at which `edit` is being previewed, which is 0 if it is not. */
export function previewedAmount(edit) {
  return isPreviewed(edit) ? state.pending.amount : 0;
}

/** Preview an edit in place of any other. */
export function preview(edit, gesture = null) {
  update({ pending: edit }, gesture);
}

/** Add the previewed edit to the history. */
export function confirm() {
  if (isPreviewing()) {
    const history = [...state.history.slice(0, state.position), state.pending];
    update({ history, position: history.length, pending: {} });
  }
}

/** Drop the previewed edit if there is one, and otherwise go back one step. */
export function undo() {
  if (isPreviewing()) {
    update({ pending: {} });
  } else if (state.position > 1) {
    update({ position: state.position - 1 });
  }
}

/** Go forward one step that was undone. */
export function redo() {
  if (state.position < state.history.length) {
    update({ position: state.position + 1, pending: {} });
  }
}

/** Open a picture in Refine. Undo leads back to the one that was there before. */
export function refine(picture) {
  const earlier = state.position > REMEMBERED_STEPS ? confirmedPicture() : state.history.slice(0, state.position);
  const history = [...earlier, ...picture];
  const variations = { ...state.variations, seed: randomSeed(), round: 0 };
  update({ view: "refine", inspected: [], history, position: history.length, pending: {}, variations });
}
