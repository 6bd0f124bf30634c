// Refine: the current picture among eight variations (Sage et al. 2018, supplement, Figure 1).
import { $, ask, download, newestOnly, notify, randomSeed, setOptions, slider, tile } from "./page.js";

const VARIATIONS = 8;
const MOST_STOPS = 24;

export function setUpRefine(model, inspect) {
  const choices = model.fields.filter((field) => field.kind !== "text" && field.values.length > 1);
  let history = [];
  let position = -1;
  let offers = [];
  let pending = null; // The edit that the centre shows, and that Confirm would keep.
  let [seed, round] = [randomSeed(), 0];
  const current = () => history[position];

  const centre = tile(inspect);
  const around = Array.from({ length: VARIATIONS }, (_, i) => tile(() => choose(i)));
  const amount = slider("Amount", {}, (now) => propose({ ...(offers[chosen()] ?? offers[0]), amount: now }, amount, Math.max(0, chosen())));
  const between = slider("Strength", { min: -2, max: 2 }, (now) => propose(arithmetic(now), between));
  let saved = [];
  const chosen = () => around.findIndex((each) => each.ariaPressed === "true");

  const drawCentre = newestOnly(centre, async () => {
    const picture = pending ? (await ask("edit", { picture: current().state, edits: [pending] }))[0] : current();
    centre.show(picture, "Current picture");
    return picture;
  });
  const drawRing = newestOnly($("ring"), async () => {
    const edits = (offers = variations());
    const pictures = await ask("edit", { picture: current().state, edits });
    const names = edits.map((each) => Object.values(each.conditions ?? {}).map(Object.keys).join());
    pictures.forEach((picture, i) => around[i].show(picture, `Variation ${i + 1} ${names[i]}`.trim(), names[i]));
  });

  function variations() {
    const [kind, index] = $("mode").value.split(" ");
    const field = choices[index];
    return around.map((_, i) => {
      if (kind === "vicinity") return { kind, seed, index: i, across: field?.name, amount: 0.33 };
      // With fewer than eight values, each comes again at a smaller amount.
      const value = field.values[(round * VARIATIONS + i) % field.values.length];
      return { kind, conditions: { [field.name]: { [value]: 1 } }, amount: Math.round(100 / (1 + Math.floor(i / field.values.length))) / 100 };
    });
  }

  function arithmetic(strength) {
    const side = (id) => ({ [choices[$("between-field").value].name]: { [$(id).value]: 1 } });
    return { kind: "between", source: side("between-source"), target: side("between-target"), amount: strength };
  }

  // One edit is pending at a time, so every slider but its own goes back to zero.
  function propose(edit, control = null, index = -1) {
    if (!current()) return;
    pending = edit;
    [amount, between, ...saved].forEach((each) => each === control || each.set(0));
    around.forEach((each, i) => (each.ariaPressed = i === index));
    $("confirm").disabled = !edit;
    return drawCentre();
  }

  function choose(index) {
    amount.set(offers[index].amount);
    propose(offers[index], amount, index);
  }

  function go(to) {
    if (to < 0 || to >= history.length) return;
    position = to;
    refresh();
    propose(null);
    drawRing();
  }

  function refresh() {
    $("nothing-to-refine").hidden = Boolean(current());
    $("ring").hidden = $("edits").inert = $("again").disabled = !current();
    $("undo").disabled = $("path-video").disabled = position < 1;
    $("redo").disabled = position === history.length - 1;
  }

  function open(picture) {
    history = [...history.slice(0, position + 1), picture];
    seed = randomSeed();
    go(position + 1);
  }

  function listDirections(names) {
    saved = names.map((name, i) => slider(name, { min: -3, max: 3 }, (now) => propose({ kind: "saved", name, amount: now }, saved[i])));
    $("directions").replaceChildren(...saved);
  }

  function listValues() {
    const options = choices[$("between-field").value].values.map((value) => [value]);
    ["between-source", "between-target"].forEach((id, i) => setOptions($(id), options) ?? ($(id).selectedIndex = i));
  }

  $("ring").append(...around.slice(0, 4), centre, ...around.slice(4));
  $("amount").append(amount);
  $("arithmetic").append(between);
  const byField = ({ name }, i) => [[`vicinity ${i}`, `Nearby, across ${name}`], [`transfer ${i}`, `Transfer to another ${name}`]];
  setOptions($("mode"), [["vicinity", "Nearby"], ...choices.flatMap(byField)]);
  setOptions($("between-field"), choices.map(({ name }, i) => [i, name]));
  $("arithmetic").hidden = !choices.length;
  if (choices.length) listValues();
  $("between-field").onchange = () => propose(listValues());
  $("between-source").onchange = $("between-target").onchange = () => propose(null);
  $("mode").onchange = () => go(position);
  $("again").onclick = () => go(position, (seed = randomSeed()), round++);
  $("undo").onclick = () => go(position - 1);
  $("redo").onclick = () => go(position + 1);
  $("confirm").onclick = async () => {
    const edit = pending;
    $("confirm").disabled = true;
    open((await ask("edit", { picture: current().state, edits: [edit] }))[0]);
    around[0].focus();
    notify("");
  };
  $("path-video").onclick = () => download("video", { stops: history.slice(0, position + 1).slice(-MOST_STOPS).map((each) => each.state) }, "steps.mp4");
  addEventListener("keydown", (event) => {
    if (location.hash !== "#refine" || document.querySelector("dialog[open]") || !(event.ctrlKey || event.metaKey)) return;
    if (event.key.toLowerCase() === "z") go(position + (event.shiftKey ? 1 : -1), event.preventDefault());
  });
  listDirections(model.directions);
  refresh();
  return { open, listDirections };
}
