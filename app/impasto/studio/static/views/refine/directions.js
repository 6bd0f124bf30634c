// The saved directions in the panel of Refine: a slider for each, and the dialog that renames or deletes one.

import { button, byId, element, onDismiss } from "../../page/dom.js";
import { mirror } from "../../page/mirror.js";
import { ask } from "../../page/server.js";
import { state, watch } from "../../page/state.js";
import { preview, previewedAmount } from "../../page/steps.js";
import { setSlider, slider } from "../../page/widgets.js";
import { setUpMarking } from "./marking.js";
import { setUpPrincipal } from "./principal.js";

/** Set up the list of directions and the ways to add to it. */
export function setUpDirections(model) {
  let rows = [];

  function drawAmounts() {
    for (const { edit, strength } of rows) {
      setSlider(strength, previewedAmount(edit));
    }
  }

  function draw(directions) {
    rows = directions.map(({ id, name }) => {
      // An edit names its direction by content, so that renaming or deleting it changes no picture.
      const edit = { kind: "saved", direction: id, amount: 0 };
      const strength = slider(name, { min: -3, max: 3 }, (amount) => preview({ ...edit, amount }, strength));
      const manage = button("…", () => openDialog(name, refresh), { ariaLabel: `Rename or delete ${name}` });
      return { edit, strength, row: element("div", { className: "direction" }, strength, manage) };
    });
    byId("directions").replaceChildren(...rows.map(({ row }) => row));
    drawAmounts();
  }

  const refresh = mirror(byId("directions"), "directions", () => (state.view === "refine" ? {} : null), draw);
  watch(() => state.view, refresh, { immediately: false });
  watch(() => state.pending, drawAmounts);
  setUpMarking(refresh);
  setUpPrincipal(model, refresh);
}

function openDialog(name, refresh) {
  const dialog = byId("managing");

  async function finish(endpoint, request) {
    await ask(endpoint, request);
    dialog.close();
    refresh();
    byId("new-direction").focus();
  }

  byId("new-name").value = name;
  byId("renaming").onsubmit = () => finish("rename-direction", { name, new_name: byId("new-name").value });
  byId("delete-direction").onclick = () => finish("delete-direction", { name });
  onDismiss(dialog, () => dialog.close());
  dialog.showModal();
}
