// A control for each field of the model's schema. Each has `value()`, null for a wildcard, and `set(value)`.
import { element, slider } from "./page.js";

const CHIPS = 10;
const MOST_SLIDERS = 16;
const spaced = (name) => name.replaceAll("_", " ");
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[-_]/g, " ").toLowerCase();

// Conditions may come from a PNG, as "a", "a:70,b:30", ["a", "b"] or {a: 70}.
function weightsOf(value, values) {
  const known = (name) => values.find((each) => plain(each) === plain(name.trim())) ?? name.trim();
  if (typeof value === "string") value = values.includes(known(value)) ? [value] : value.split(",");
  const split = (text) => (values.includes(known(text)) ? null : text.match(/^(.*):\s*([\d.]+)/)?.slice(1)) ?? [text, 1];
  const pairs = Array.isArray(value) ? value.map(split) : Object.entries(value ?? {});
  const largest = Math.max(1, ...pairs.map(([, weight]) => weight));
  return new Map(pairs.map(([name, weight]) => [known(name), weight / largest]));
}

const asMixture = (weights) => {
  const given = [...weights].filter(([, weight]) => weight > 0);
  return given.length ? Object.fromEntries(given) : null;
};

function picker({ name, values }, changed) {
  let weights = new Map();
  const search = element("input", { type: "search", placeholder: `Search ${values.length} values`, ariaLabel: `Search ${name}` });
  const chips = element("div", { className: "chips" });
  const sliders = element("div");
  const matching = () => values.filter((value) => plain(value).includes(plain(search.value)));

  function toggle(value) {
    if (!weights.delete(value)) weights.set(value, 1);
    draw();
    [...chips.children].find((chip) => chip.value === value && document.activeElement !== search)?.focus();
    changed();
  }
  function draw() {
    const listed = new Set([...matching().slice(0, CHIPS), ...weights.keys()]);
    const chip = (value) => element("button", { type: "button", value, ariaPressed: weights.has(value), onclick: () => toggle(value) }, spaced(value));
    chips.replaceChildren(...[...listed].map(chip));
    const weigh = ([value, weight]) => slider(spaced(value), { value: weight }, (now) => changed(weights.set(value, now)));
    sliders.replaceChildren(...(weights.size > 1 ? [...weights].map(weigh) : []));
  }
  search.oninput = draw;
  search.onkeydown = ({ key }) => {
    if (key === "Enter" && matching().length) toggle(matching()[0]);
  };
  draw();
  return {
    parts: [search, chips, sliders],
    value: () => (weights.size === 1 ? { [[...weights.keys()][0]]: 1 } : asMixture(weights)),
    set: (value) => draw((weights = weightsOf(value, values))),
  };
}

function shares({ values }, changed) {
  let weights = new Map();
  const parts = values.map((value) => slider(value, {}, (now) => changed(weights.set(value, now))));
  function set(value) {
    weights = weightsOf(value, values);
    values.forEach((each, i) => parts[i].set(weights.get(each) ?? 0));
  }
  return { parts, value: () => asMixture(weights), set };
}

function text({ name, kind, values }, changed) {
  const input = element("input", { ariaLabel: name, maxLength: 2000, placeholder: kind === "tags" ? "Tags, with commas" : "Any sentence" });
  const chips = element("div", { className: "chips" });
  let timer;
  function suggest() {
    const typed = input.value.split(",").map((tag) => tag.trim());
    const last = values.includes(typed.at(-1)) ? "" : typed.pop();
    function add(tag) {
      input.value = [...typed, tag].join(", ");
      input.focus();
      changed(suggest());
    }
    const offers = values.filter((tag) => !typed.includes(tag) && plain(tag).includes(plain(last))).slice(0, 6);
    chips.replaceChildren(...offers.map((tag) => element("button", { type: "button", onclick: () => add(tag) }, tag)));
  }
  input.oninput = () => {
    suggest();
    clearTimeout(timer);
    timer = setTimeout(changed, 300);
  };
  suggest();
  return {
    parts: [input, chips],
    value: () => (/[^\s,]/.test(input.value) ? input.value : null),
    set: (value) => suggest((input.value = [value ?? []].flat().join(", "))),
  };
}

export function fieldControl(field, changed) {
  const any = element("input", { type: "checkbox", role: "switch", checked: true, ariaLabel: `Any ${field.name}` });
  const box = element("fieldset", { className: "any" });
  const mark = (isAny) => box.classList.toggle("any", (any.checked = isAny));
  const isFew = field.kind === "distribution" && field.values.length <= MOST_SLIDERS;
  const build = isFew ? shares : ["text", "tags"].includes(field.kind) ? text : picker;
  const inner = build(field, () => changed(mark(inner.value() === null)));
  any.onchange = () => changed(mark(any.checked));
  box.append(element("legend", {}, field.name, element("label", {}, any, " any")), ...inner.parts);
  function set(value) {
    inner.set(value === "*" ? null : value);
    mark(inner.value() === null);
  }
  return { box, set, value: () => (any.checked ? null : inner.value()) };
}
