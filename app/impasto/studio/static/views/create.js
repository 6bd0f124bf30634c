// The Create view: nine seeds, under the conditions that the controls hold.

import { askedConditions } from "../page/conditions.js";
import { byId, element, range } from "../page/dom.js";
import { mirror } from "../page/mirror.js";
import { state, update, watch } from "../page/state.js";
import { seedPicture, seedsFrom } from "../page/steps.js";
import { setSlider, setTile, slider, tile } from "../page/widgets.js";
import { fieldControls } from "./controls.js";

const PICTURES = 9;

/** Set up the grid, and one group of controls for each of the model's fields. */
export function setUpCreate(model) {
  setUpGrid();

  const psiSlider = slider("Variety (psi)", { max: 1.5 }, (psi) => update({ psi }, psiSlider));
  watch(
    () => state.psi,
    (psi) => setSlider(psiSlider, psi),
  );
  byId("controls").append(element("div", { className: "group" }, psiSlider), ...model.fields.map(fieldControls));

  byId("earlier").onclick = () => update({ firstSeed: Math.max(0, state.firstSeed - PICTURES) });
  byId("later").onclick = () => update({ firstSeed: state.firstSeed + PICTURES });
  watch(
    () => state.firstSeed === 0,
    (isAtStart) => {
      byId("earlier").disabled = isAtStart;
    },
  );
}

function setUpGrid() {
  const tiles = range(PICTURES).map(() => tile(null));
  byId("grid").append(...tiles);

  function request() {
    if (state.view !== "create") {
      return null;
    }
    return { seeds: seedsFrom(state.firstSeed, PICTURES), conditions: askedConditions(), psi: state.psi };
  }

  function draw(images, { seeds, conditions, psi }) {
    seeds.forEach((seed, index) => {
      setTile(tiles[index], images[index], `Seed ${seed}`);
      // A press opens the picture that the tile shows, even if the controls have moved on since.
      tiles[index].onclick = () => update({ inspected: seedPicture(seed, conditions, psi) });
    });
  }

  mirror(byId("grid"), "create", request, draw);
}
