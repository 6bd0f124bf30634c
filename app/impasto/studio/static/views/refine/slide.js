// The slide from one condition to another, in the panel of Refine (Dobler et al. 2022, equation 5).

import { asCondition, hasWords, isChoice, readable } from "../../page/conditions.js";
import { byId, element, setOptions, setText } from "../../page/dom.js";
import { state, update, watch } from "../../page/state.js";
import { preview, previewedAmount } from "../../page/steps.js";
import { onTyped, setSlider, slider } from "../../page/widgets.js";

/** Set up the choice of a field and of two of its values, and the slider between them. */
export function setUpSlide(fields) {
  byId("slide").hidden = fields.length === 0;
  if (fields.length === 0) {
    return;
  }

  /** Return the slide's field and values. Until the user chooses, they are the first that the model has. */
  function ends() {
    const chosen = fields.find((field) => field.name === state.slide.field);
    return chosen ? { ...state.slide, field: chosen } : firstEnds(fields[0]);
  }

  function firstEnds(field) {
    const values = field.values.map(String);
    // A number slides from its lowest value to its highest.
    const [source = "", target = source] = field.kind === "number" ? [values[0], values.at(-1)] : values;
    return { field, source, target };
  }

  function change(changes) {
    const { field, source, target } = { ...ends(), ...changes };
    update({ slide: { field: field.name, source, target }, pending: {} });
  }

  function edit(amount) {
    const { field, source, target } = ends();
    return { kind: "between", source: asCondition(field, source), target: asCondition(field, target), amount };
  }

  /** Make the control for one end: a list for a field of listed values, and otherwise a box to type in. */
  function endControl(field, end, name) {
    if (isChoice(field)) {
      const select = element("select", { ariaLabel: name, onchange: () => change({ [end]: select.value }) });
      setOptions(
        select,
        field.values.map((value) => ({ value, label: readable(value) })),
      );
      return select;
    }
    const box = element("input", { type: "text", ariaLabel: name, placeholder: name });
    onTyped(box, (text) => {
      if (text !== ends()[end]) {
        change({ [end]: text });
      }
    });
    return box;
  }

  const fieldSelect = byId("slide-field");
  setOptions(
    fieldSelect,
    fields.map((field) => ({ value: field.name })),
  );
  fieldSelect.onchange = () => change(firstEnds(fields[fieldSelect.selectedIndex]));
  const strengthSlider = slider("Strength", { min: -2, max: 2 }, (amount) => preview(edit(amount), strengthSlider));
  byId("slide").append(strengthSlider);

  watch(
    () => ends().field,
    (field) => {
      fieldSelect.value = field.name;
      byId("slide-ends").replaceChildren(endControl(field, "source", "From"), "→", endControl(field, "target", "To"));
    },
  );
  watch(ends, ({ source, target }) => {
    setText(byId("slide-ends").firstElementChild, source);
    setText(byId("slide-ends").lastElementChild, target);
    strengthSlider.querySelector("input").disabled = !hasWords(source) || !hasWords(target);
  });
  watch(
    () => previewedAmount(edit(0)),
    (amount) => setSlider(strengthSlider, amount),
  );
}
