// What the page's state holds, and how it is written as an address such as `#refine?model="1a2b"&psi=1`.

const VIEWS = ["create", "refine", "invert", "keep", "timeline", "judge"];

/**
 * The state of a page on which nothing has been done yet.
 *
 * A picture is never held as pixels. It is a list of steps (see steps.js), from which the server draws it.
 */
export const INITIAL_STATE = {
  view: "create",
  /** The fingerprint of the model that every request goes to. */
  model: "",
  /** Whether Create moves on to each newer model without asking. */
  isFollowing: false,
  /** The newest model that the user has declined to move on to. */
  declined: "",

  /** The value of each field that is not a wildcard. */
  conditions: {},
  psi: 0.7,
  firstSeed: 0,
  /** The picture that is open in the large view, if any. */
  inspected: [],
  /** The longer side of a downloaded picture. At 0 it is as the model draws it. */
  size: 0,

  /** Every step that was confirmed in Refine. The first `position` are in force, and the rest can be redone. */
  history: [],
  position: 0,
  /** The edit that Refine previews and Confirm would add to the history, if any. */
  pending: {},
  /** How the eight variations are made. `typed` is a value to move towards, and `round` counts presses for others. */
  variations: { kind: "vicinity", field: "", typed: "", seed: 0, round: 0 },
  /** The field, and the two values, of the slide from one condition to another. */
  slide: { field: "", source: "", target: "" },
  /** The examples for a new direction: a page of seeds from `firstSeed` on, and the seeds marked for each side. */
  marking: { isOpen: false, conditions: {}, firstSeed: 0, source: [], target: [] },
  /** The group of layers whose principal directions are shown, if any. */
  principal: "",

  /** The picture that the last inversion found, if any. */
  likeness: [],
  /** The timeline: each key has a `picture`, and the `seconds` and `easing` of the way to the next. */
  keys: [],
  video: { fps: 24, size: 0, loop: true },
  /** The video's sound, if `id` names one. It drives the saved `direction`, or without one the speed. */
  sound: { id: "", name: "", follow: "loudness", direction: "", strength: 1 },

  /** The review's question on the screen, counted from 1. At 0 it is the first without an answer. */
  question: 0,
  /** The training pictures on the screen. */
  browsing: { field: "", value: "", count: 48 },
};

/** Write a state as the fragment of an address. Whatever still has its initial value is left out. */
export function toAddress(state) {
  const query = new URLSearchParams();
  for (const [key, initial] of Object.entries(INITIAL_STATE)) {
    const json = JSON.stringify(state[key]);
    if (key !== "view" && json !== JSON.stringify(initial)) {
      query.set(key, json);
    }
  }
  return `#${state.view}?${query}`;
}

/**
 * Read the fragment of an address, as the parts of a state that it gives.
 *
 * `#keep` gives only a view. `isDamaged` says that something had to be left out, as when a link was cut short.
 */
export function fromAddress(fragment) {
  const [view, query] = fragment.slice(1).split("?");
  const parts = VIEWS.includes(view) ? { view } : {};
  let isDamaged = false;
  for (const [key, json] of new URLSearchParams(query)) {
    const value = parseJson(json);
    if (hasShapeOf(INITIAL_STATE[key], value)) {
      parts[key] = value;
    } else {
      isDamaged = true;
    }
  }
  return { parts, isDamaged };
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** Return whether `value` has the type of `initial`, and every key of it. The server checks the rest. */
function hasShapeOf(initial, value) {
  if (value === null || typeof value !== typeof initial || Array.isArray(value) !== Array.isArray(initial)) {
    return false;
  }
  return typeof initial !== "object" || Object.keys(initial).every((key) => hasShapeOf(initial[key], value[key]));
}
