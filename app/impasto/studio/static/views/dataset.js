// The training pictures in the Judge view, all of them or those with one value of a field.

import { INITIAL_STATE } from "../page/address.js";
import { byId, drawList, setOptions } from "../page/dom.js";
import { mirror } from "../page/mirror.js";
import { modelAddress } from "../page/server.js";
import { state, update, updateWithin } from "../page/state.js";
import { figure } from "../page/widgets.js";

const PAGE = INITIAL_STATE.browsing.count;
const MOST_SHOWN = 50 * PAGE;

/** Set up the two lists that choose a value, and the wall of pictures. */
export function setUpDataset(model) {
  byId("no-dataset").hidden = model.has_dataset;
  byId("browsing").hidden = !model.has_dataset;
  if (!model.has_dataset) {
    return;
  }
  const fieldSelect = byId("browse-field");
  const valueSelect = byId("browse-value");
  fieldSelect.onchange = () => update({ browsing: { field: fieldSelect.value, value: "", count: PAGE } });
  valueSelect.onchange = () => updateWithin("browsing", { value: valueSelect.value, count: PAGE });
  byId("more-items").onclick = () => updateWithin("browsing", { count: state.browsing.count + PAGE });

  function draw({ fields, values, value, total, items }, { field }) {
    setOptions(fieldSelect, [{ value: "", label: "All" }, ...fields.map((name) => ({ value: name }))]);
    fieldSelect.value = field;
    setOptions(
      valueSelect,
      values.map(({ name, count }) => ({ value: name, label: `${name} (${count})` })),
    );
    valueSelect.value = value;
    valueSelect.hidden = values.length === 0;
    byId("browse-count").textContent = `${total.toLocaleString()} pictures`;
    const labelByImage = new Map(items.map(({ index, label }) => [modelAddress(`items/${index}`), label]));
    drawList(byId("items"), [...labelByImage.keys()], (image) => figure(image, labelByImage.get(image)));
    byId("more-items").hidden = items.length >= Math.min(total, MOST_SHOWN);
  }

  mirror(byId("items"), "dataset", () => (state.view === "judge" ? state.browsing : null), draw);
}
