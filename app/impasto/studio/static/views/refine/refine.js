// The Refine view: one picture among eight variations of it (Sage et al. 2018, supplement, Figure 1).
//
// Choosing a variation or moving a slider previews an edit in the centre, and Confirm adds it to the history.

import { asCondition, hasWords, isChoice, readable } from "../../page/conditions.js";
import { byId, range, setOptions, setText } from "../../page/dom.js";
import { isShortcut } from "../../page/gestures.js";
import { isUpToDate, mirror } from "../../page/mirror.js";
import { state, update, watch } from "../../page/state.js";
import {
  confirm,
  confirmedPicture,
  isPreviewed,
  isPreviewing,
  preview,
  previewedAmount,
  previewedPicture,
  redo,
  undo,
} from "../../page/steps.js";
import { onTyped, setSlider, setTile, slider, tile } from "../../page/widgets.js";
import { addKeys } from "../timeline.js";
import { setUpSlide } from "./slide.js";

const VARIATIONS = 8;
const NEARBY_AMOUNT = 0.33;

/** Set up the ring of pictures, the panel of edits, and the buttons that move through the history. */
export function setUpRefine(model) {
  const { fields } = model;
  setUpRing(fields);
  setUpVariationControls(fields);
  setUpSlide(fields);
  setUpHistory();
}

/** Return the edits that the ring offers, each with a caption. There are none until a text field has a text. */
function variations(fields) {
  const { kind, field: name, typed, seed, round } = state.variations;
  const field = fields.find((candidate) => candidate.name === name);
  if (kind === "vicinity" || field === undefined) {
    // Each position in the history has variations of its own, which Undo brings back.
    const shared = { kind: "vicinity", seed: seed + 1000 * round + state.position, across: field?.name };
    return range(VARIATIONS).map((index) => ({ edit: { ...shared, index, amount: NEARBY_AMOUNT }, caption: "" }));
  }

  const values = hasWords(typed) ? [typed] : field.values;
  if (values.length === 0) {
    return [];
  }
  // With fewer than eight values, each comes several times, at smaller and smaller amounts.
  const laps = Math.ceil(VARIATIONS / values.length);
  return range(VARIATIONS).map((index) => {
    const value = values[(round * VARIATIONS + index) % values.length];
    const percent = Math.round(100 * (1 - Math.floor(index / values.length) / laps));
    const edit = { kind: "transfer", conditions: asCondition(field, value), amount: percent / 100 };
    // A typed value stands in its box, and a whole sentence would cover the picture.
    const name = hasWords(typed) ? "" : readable(value);
    return { edit, caption: laps > 1 ? `${name} ${percent}%`.trim() : name };
  });
}

/** Return the index of the variation that is being previewed, or -1. */
function chosenVariation(fields) {
  const edits = variations(fields).map((variation) => variation.edit);
  // Several variations may differ only in their amount. One that matches in that too comes first.
  const exact = edits.findIndex((edit) => previewedAmount(edit) === edit.amount);
  return exact >= 0 ? exact : edits.findIndex(isPreviewed);
}

function isRefining() {
  return state.view === "refine" && confirmedPicture().length > 0;
}

function setUpRing(fields) {
  const around = byId("variations");
  const centre = byId("centre");

  function choose(index) {
    // A stale tile shows a variation of another picture, which is not what the user would get.
    if (isUpToDate(around)) {
      preview(variations(fields)[index].edit);
    }
  }
  const tiles = range(VARIATIONS).map((index) => tile(() => choose(index)));
  around.append(...tiles);

  function requestVariations() {
    if (!isRefining()) {
      return null;
    }
    return { pictures: variations(fields).map(({ edit }) => [...confirmedPicture(), edit]) };
  }
  mirror(around, "draw", requestVariations, (images) => {
    const offered = variations(fields);
    tiles.forEach((made, index) => {
      made.hidden = index >= images.length;
      if (!made.hidden) {
        const caption = offered[index]?.caption ?? "";
        setTile(made, images[index], `Variation ${index + 1} ${caption}`.trim(), caption);
      }
    });
  });
  watch(
    () => chosenVariation(fields),
    (chosen) => {
      tiles.forEach((made, index) => {
        made.ariaPressed = index === chosen;
      });
    },
  );

  const current = tile(null);
  centre.append(current);
  const requestCurrent = () => (isRefining() ? { pictures: [previewedPicture()] } : null);
  mirror(centre, "draw", requestCurrent, ([image], { pictures: [picture] }) => {
    setTile(current, image, "Current picture");
    current.onclick = () => update({ inspected: picture });
  });
}

function setUpVariationControls(fields) {
  const modes = [{ kind: "vicinity", field: "", label: "Nearby" }];
  for (const { name } of fields) {
    modes.push({ kind: "vicinity", field: name, label: `Nearby, across ${name}` });
    modes.push({ kind: "transfer", field: name, label: `Transfer to another ${name}` });
  }
  const change = (changes) => update({ variations: { ...state.variations, ...changes }, pending: {} });

  const modeSelect = byId("mode");
  setOptions(
    modeSelect,
    modes.map(({ label }, index) => ({ value: index, label })),
  );
  modeSelect.onchange = () => {
    const { kind, field } = modes[modeSelect.selectedIndex];
    change({ kind, field, typed: "", round: 0 });
  };
  onTyped(byId("towards"), (typed) => {
    if (typed !== state.variations.typed) {
      change({ typed });
    }
  });
  byId("other-variations").onclick = () => change({ round: state.variations.round + 1 });
  watch(
    () => state.variations,
    ({ kind, field: name, typed }) => {
      const field = fields.find((candidate) => candidate.name === name);
      modeSelect.selectedIndex = modes.findIndex((mode) => mode.kind === kind && mode.field === name);
      byId("towards").hidden = kind !== "transfer" || field === undefined || isChoice(field);
      setText(byId("towards"), typed);
    },
  );

  const amountSlider = slider("Amount", {}, (amount) => {
    const variation = variations(fields)[Math.max(0, chosenVariation(fields))];
    if (variation !== undefined) {
      preview({ ...variation.edit, amount }, amountSlider);
    }
  });
  byId("amount").append(amountSlider);
  watch(
    () => (chosenVariation(fields) >= 0 ? state.pending.amount : 0),
    (amount) => setSlider(amountSlider, amount),
  );
}

function setUpHistory() {
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
  byId("confirm").onclick = () => {
    confirm();
    // Confirm is now disabled, so the focus goes to where the next edit begins.
    byId("variations").firstElementChild.focus();
  };
  byId("steps-to-timeline").onclick = () => {
    const steps = confirmedPicture();
    addKeys(steps.map((_, index) => steps.slice(0, index + 1)));
    update({ view: "timeline" });
  };

  addEventListener("keydown", (event) => {
    const isControlZ = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z";
    if (isControlZ && state.view === "refine" && isShortcut(event)) {
      event.preventDefault();
      if (event.shiftKey) {
        redo();
      } else {
        undo();
      }
    }
  });

  watch(
    () => [state.position, state.history.length, confirmedPicture().length, isPreviewing()],
    () => {
      const isEmpty = confirmedPicture().length === 0;
      byId("nothing-to-refine").hidden = !isEmpty;
      byId("refining").hidden = isEmpty;
      byId("confirm").disabled = !isPreviewing();
      byId("undo").disabled = !isPreviewing() && state.position <= 1;
      byId("redo").disabled = state.position >= state.history.length;
      byId("steps-to-timeline").disabled = confirmedPicture().length < 2;
    },
  );
}
