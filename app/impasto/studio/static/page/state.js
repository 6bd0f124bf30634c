// The page's one state. It is kept in the address, for Reload, Back and links, and in the browser's storage,
// for the next visit. address.js says what it holds.

import { fromAddress, INITIAL_STATE, toAddress } from "./address.js";

/** Browsers limit how often the address may change, so a gesture is only recorded once it pauses. */
const GESTURE_PAUSE_MS = 200;

/** The current state. Change it only through `update`. */
export let state = INITIAL_STATE;

const listeners = [];
let modelPath = "";
let recordedGesture = null;
let unrecorded = null;

/**
 * Take the state from the address or else from the last visit, and follow the address from now on.
 *
 * One port serves other models on other days, so each `path` has its own storage. A first visit uses `latestModel`.
 */
export function restoreState(path, latestModel) {
  modelPath = path;
  const lastModel = localStorage.getItem(storageKey("last")) ?? latestModel;
  state = storedState(lastModel) ?? { ...INITIAL_STATE, model: latestModel };
  addEventListener("popstate", followAddress);
  addEventListener("pagehide", finishGesture);
  followAddress();
}

/** Return the state in which the user left a model, or null if they have never used it. */
export function storedState(fingerprint) {
  const address = localStorage.getItem(storageKey(fingerprint));
  return address === null ? null : { ...INITIAL_STATE, ...fromAddress(address).parts };
}

/**
 * Change some keys of the state, as one step that Back undoes.
 *
 * The many changes of one drag or of one typed sentence pass the same `gesture`, and count as one step together.
 */
export function update(changes, gesture = null) {
  if (unrecorded?.gesture !== gesture) {
    finishGesture();
  }
  state = { ...state, ...changes };
  if (gesture === null) {
    record(null);
  } else {
    clearTimeout(unrecorded?.timer);
    unrecorded = { gesture, timer: setTimeout(finishGesture, GESTURE_PAUSE_MS) };
  }
  announce();
}

/** Change some keys of an object within the state, such as `state.slide`. */
export function updateWithin(key, changes, gesture = null) {
  update({ [key]: { ...state[key], ...changes } }, gesture);
}

/** Call `listener` after every change of the state. */
export function onEveryChange(listener) {
  listeners.push(listener);
}

/** Call `react` with the part of the state that `select` picks: now, and whenever that part changes. */
export function watch(select, react, { immediately = true } = {}) {
  let seen = JSON.stringify(select(state));
  onEveryChange(() => {
    const current = JSON.stringify(select(state));
    if (current !== seen) {
      seen = current;
      react(select(state));
    }
  });
  if (immediately) {
    react(select(state));
  }
}

/** Tell every listener about the state, changed or not. Requests that failed are then tried again. */
export function announce() {
  for (const listener of listeners) {
    listener();
  }
}

function followAddress() {
  clearTimeout(unrecorded?.timer);
  unrecorded = null;
  recordedGesture = null;
  const { parts, isDamaged } = fromAddress(location.hash);
  // An address that names a model is a whole state. One such as `#keep` changes only what it names.
  state = { ...(parts.model ? INITIAL_STATE : state), ...parts };
  history.replaceState(null, "", toAddress(state));
  store();
  announce();
  if (isDamaged) {
    reportError(new Error("A part of this link is damaged or cut off, and was left out."));
  }
}

/** Write a gesture that is still under way into the address now. */
export function finishGesture() {
  if (unrecorded !== null) {
    const { gesture, timer } = unrecorded;
    clearTimeout(timer);
    unrecorded = null;
    record(gesture);
  }
}

function record(gesture) {
  const address = toAddress(state);
  if (address === location.hash) {
    return;
  }
  if (gesture !== null && gesture === recordedGesture) {
    history.replaceState(null, "", address);
  } else {
    history.pushState(null, "", address);
  }
  recordedGesture = gesture;
  store();
}

function store() {
  localStorage.setItem(storageKey(state.model), toAddress(state));
  localStorage.setItem(storageKey("last"), state.model);
}

function storageKey(name) {
  return `impasto/1 ${modelPath} ${name}`;
}
