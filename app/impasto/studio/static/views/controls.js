// The controls of the Create view. Each field's group reads and writes its own entry of `state.conditions`.

import { askedConditions, hasWords, isChoice, isWeights, readable } from "../page/conditions.js";
import { button, drawList, element, setText } from "../page/dom.js";
import { state, update, watch } from "../page/state.js";
import { onTyped, setSlider, showPressedWhile, slider } from "../page/widgets.js";

const LISTED_VALUES = 10;
const SUGGESTED_TAGS = 6;
const MOST_SLIDERS = 16;
const PLACEHOLDERS = {
  tags: "Tags, with commas between",
  text: "Any sentence",
  number: "Numbers, with commas between",
};

/** Make the group of controls for one field, with a button that makes it a wildcard. */
export function fieldControls(field) {
  const any = button("Any", () => setCondition(field, undefined), { ariaLabel: `Any ${field.name}` });
  showPressedWhile(any, () => !Object.hasOwn(askedConditions(), field.name));
  const heading = element("div", { className: "heading" }, element("h2", {}, field.name), any);
  return element("fieldset", { ariaLabel: field.name }, heading, ...controlsFor(field));
}

function controlsFor(field) {
  if (field.kind === "distribution" && field.values.length <= MOST_SLIDERS) {
    return field.values.map((value) => weightSlider(field, value));
  }
  if (field.kind === "number") {
    const hasFewQuantities = field.sliders.length <= MOST_SLIDERS;
    return hasFewQuantities ? [...numberSliders(field), shortcutChips(field)] : textBox({ ...field, values: [] });
  }
  return isChoice(field) ? valuePicker(field) : textBox(field);
}

function weightsOf(field) {
  const value = state.conditions[field.name];
  return new Map(isWeights(value) ? Object.entries(value) : []);
}

function setCondition(field, value, gesture = null) {
  const conditions = { ...state.conditions, [field.name]: value };
  if (value === undefined) {
    delete conditions[field.name];
  }
  update({ conditions }, gesture);
}

function setWeights(field, weights, gesture = null) {
  setCondition(field, weights.size > 0 ? Object.fromEntries(weights) : undefined, gesture);
}

/** Make the slider for the weight of one value. */
function weightSlider(field, value) {
  const row = slider(readable(value), {}, (weight) => setWeights(field, weightsOf(field).set(value, weight), row));
  watch(
    () => weightsOf(field).get(value) ?? 0,
    (weight) => setSlider(row, weight),
  );
  return row;
}

/** Make a slider for each quantity of a number field. Those of a wildcard rest in the middle. */
function numberSliders(field) {
  const middles = field.sliders.map(({ min, max, decimals }) => Number(((min + max) / 2).toFixed(decimals)));
  const quantities = () => [state.conditions[field.name]].flat();
  const isGiven = () => quantities().length === middles.length && quantities().every(Number.isFinite);
  const positions = () => (isGiven() ? quantities() : middles);

  return field.sliders.map((limits, index) => {
    const isAlone = middles.length === 1;
    const row = slider(isAlone ? field.name : `${field.name} ${index + 1}`, limits, (quantity) => {
      setCondition(field, isAlone ? quantity : positions().with(index, quantity), row);
    });
    watch(quantities, () => {
      const position = positions()[index];
      setSlider(row, position, isGiven() ? position.toFixed(limits.decimals) : "any");
    });
    return row;
  });
}

/** Make a chip for each value of a number field that has a name, such as the aspect ratio 3:2. */
function shortcutChips(field) {
  const chips = field.shortcuts.map(({ name, value }) => {
    const chip = button(name, () => setCondition(field, value));
    return showPressedWhile(chip, () => state.conditions[field.name] === value);
  });
  return element("div", { className: "chips" }, ...chips);
}

/** Return text as a search compares it: without case, accents, hyphens or underscores. */
function searchable(text) {
  const withoutAccents = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return withoutAccents.replace(/[-_]/g, " ").trim().toLowerCase();
}

/** Return the values that hold `query`: an exact match first, then those that begin with it, then the rest. */
function search(values, query) {
  const wanted = searchable(query);
  const matches = values.filter((value) => searchable(value).includes(wanted));
  const identical = matches.filter((value) => value === query.trim());
  const equal = matches.filter((value) => searchable(value) === wanted);
  const beginning = matches.filter((value) => searchable(value).startsWith(wanted));
  return [...new Set([...identical, ...equal, ...beginning, ...matches])];
}

/** Make a search box, chips to pick values with, and sliders to weigh them once there are several. */
function valuePicker(field) {
  const box = element("input", {
    type: "search",
    placeholder: `Search ${field.values.length} values`,
    ariaLabel: `Search ${field.name}`,
  });
  const chips = element("div", { className: "chips" });
  const sliders = element("div");
  const sliderByValue = new Map();

  function toggle(value) {
    const weights = weightsOf(field);
    if (!weights.delete(value)) {
      weights.set(value, 1);
    }
    // A value that is alone has no slider, so it must not be left at a weight of zero.
    if (weights.size === 1) {
      const [alone] = weights.keys();
      weights.set(alone, 1);
    }
    setWeights(field, weights);
  }

  function sliderOf(value) {
    if (!sliderByValue.has(value)) {
      sliderByValue.set(value, weightSlider(field, value));
    }
    return sliderByValue.get(value);
  }

  function draw() {
    const picked = [...weightsOf(field).keys()];
    const found = search(field.values, box.value).slice(0, LISTED_VALUES);
    const listed = [...new Set([...found, ...picked])];
    for (const chip of drawList(chips, listed, (value) => button(readable(value), () => toggle(value)))) {
      chip.ariaPressed = picked.includes(chip.dataset.key);
    }
    drawList(sliders, picked.length > 1 ? picked : [], sliderOf);
  }

  box.oninput = draw;
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || box.value === "") {
      return;
    }
    const [best] = search(field.values, box.value);
    if (best !== undefined) {
      box.value = "";
      toggle(best);
    }
  };
  watch(() => [...weightsOf(field).keys()], draw);
  return [box, chips, sliders];
}

/** Make a box for a sentence or for tags, with chips that complete the last tag. */
function textBox(field) {
  const box = element("input", { type: "text", ariaLabel: field.name, placeholder: PLACEHOLDERS[field.kind] });
  const chips = element("div", { className: "chips" });

  function suggest() {
    const tags = box.value.split(",").map((tag) => tag.trim());
    const unfinished = field.values.includes(tags.at(-1)) ? "" : tags.pop();
    const offers = search(field.values, unfinished).filter((tag) => !tags.includes(tag));

    function add(tag) {
      box.value = [...tags, tag].join(", ");
      box.focus();
      setCondition(field, box.value);
    }

    // The chips are kept across redraws, because leaving the box redraws them between a press and its release.
    for (const chip of drawList(chips, offers.slice(0, SUGGESTED_TAGS), (tag) => button(tag, null))) {
      chip.onclick = () => add(chip.dataset.key);
    }
  }

  onTyped(box, (text) => setCondition(field, hasWords(text) ? text : undefined, box));
  box.addEventListener("input", suggest);
  watch(
    () => String(state.conditions[field.name] ?? ""),
    (text) => {
      setText(box, text);
      suggest();
    },
  );
  return [box, chips];
}
