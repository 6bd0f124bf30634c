// Sliders that need no labels, in the panel of Refine: the principal directions of w (Härkönen et al. 2020).

import { askedConditions } from "../../page/conditions.js";
import { button, byId, element, onDismiss, range } from "../../page/dom.js";
import { mirror } from "../../page/mirror.js";
import { ask } from "../../page/server.js";
import { state, update, watch } from "../../page/state.js";
import { confirmedPicture, preview, previewedAmount } from "../../page/steps.js";
import { setSlider, showPressedWhile, slider } from "../../page/widgets.js";

const DIRECTIONS = 4;
/** A strip shows the picture at these strengths, which are those of the slider's ends and quarters. */
const STRIP_AMOUNTS = [-2, -1, 0, 1, 2];
const STRIP_PICTURE_SIZE = 128;
const GROUP_NAMES = { coarse: "Layout", middle: "Forms", fine: "Colours", all: "Whole picture" };

/** Set up a button for each of the model's groups of layers, and a strip and a slider for each direction. */
export function setUpPrincipal(model, onSaved) {
  for (const layers of model.layer_groups) {
    const toggle = () => update({ principal: state.principal === layers ? "" : layers, pending: {} });
    const chip = button(GROUP_NAMES[layers], toggle);
    byId("layer-groups").append(showPressedWhile(chip, () => state.principal === layers));
  }

  const rows = byId("principal");
  rows.append(...range(DIRECTIONS).map((index) => directionRow(index, onSaved)));
  watch(
    () => state.principal === "",
    (isClosed) => {
      rows.hidden = isClosed;
    },
  );
  mirror(rows, "draw", requestStrips, (images) => {
    rows.querySelectorAll("img").forEach((image, index) => {
      image.src = images[index];
    });
  });
}

/** Return the edit along one direction, under the conditions that the picture began with, or else Create's. */
function principalEdit(index, amount) {
  const conditions = confirmedPicture()[0]?.conditions ?? askedConditions();
  return { kind: "principal", conditions, layers: state.principal, index, amount };
}

function requestStrips() {
  const picture = confirmedPicture();
  if (state.view !== "refine" || state.principal === "" || picture.length === 0) {
    return null;
  }
  const strip = (index) => STRIP_AMOUNTS.map((amount) => [...picture, principalEdit(index, amount)]);
  return { pictures: range(DIRECTIONS).flatMap(strip), size: STRIP_PICTURE_SIZE };
}

function directionRow(index, onSaved) {
  const name = `Slider ${index + 1}`;
  const limits = { min: STRIP_AMOUNTS[0], max: STRIP_AMOUNTS.at(-1) };
  const strength = slider(name, limits, (amount) => preview(principalEdit(index, amount), strength));
  watch(
    () => previewedAmount(principalEdit(index, 0)),
    (amount) => setSlider(strength, amount),
  );

  const strip = element("div", { className: "strip" }, ...STRIP_AMOUNTS.map(() => element("img", { alt: "" })));
  const save = button("Save", () => askForName(principalEdit(index, 1), onSaved), { ariaLabel: `Save ${name}` });
  return element("div", {}, strip, element("div", { className: "direction" }, strength, save));
}

function askForName(edit, onSaved) {
  const dialog = byId("saving");
  const form = dialog.querySelector("form");
  form.reset();
  form.onsubmit = async () => {
    await ask("save-direction", { name: byId("saved-name").value, edit });
    dialog.close();
    onSaved();
  };
  onDismiss(dialog, () => dialog.close());
  dialog.showModal();
}
