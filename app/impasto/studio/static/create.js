// Create: nine seeds under the conditions that the controls hold.
import { fieldControl } from "./controls.js";
import { $, ask, element, newestOnly, notify, slider, tile } from "./page.js";

const COUNT = 9;

export function setUpCreate(model, inspect) {
  let first = 0;
  let psi = 0.7;
  const tiles = Array.from({ length: COUNT }, () => tile(inspect));
  const conditions = () => Object.fromEntries([...controls].map(([name, each]) => [name, each.value()]).filter(([, value]) => value !== null));
  const update = newestOnly($("grid"), async () => {
    $("earlier").disabled = first === 0;
    const seeds = tiles.map((_, i) => (first + i) % 2 ** 32);
    (await ask("create", { seeds, conditions: conditions(), psi })).forEach((picture, i) => tiles[i].show(picture, `Seed ${seeds[i]}`));
    notify("");
  });
  const controls = new Map(model.fields.map((field) => [field.name, fieldControl(field, update)]));
  const truncation = slider("Variety (psi)", { max: 1.5, value: psi }, (now) => update((psi = now)));

  $("grid").append(...tiles);
  $("controls").append(element("fieldset", {}, truncation), ...[...controls.values()].map((each) => each.box));
  $("earlier").onclick = () => update((first = Math.max(0, first - COUNT)));
  $("later").onclick = () => update((first += COUNT));
  update();

  function restore({ origin, truncation: { psi: itsPsi } }) {
    const given = new Map(Object.entries(origin.conditions).map(([name, value]) => [name.toLowerCase(), value]));
    controls.forEach((control, name) => control.set(given.get(name.toLowerCase())));
    truncation.set((psi = itsPsi));
    return update((first = origin.seed));
  }
  return { conditions, restore };
}
