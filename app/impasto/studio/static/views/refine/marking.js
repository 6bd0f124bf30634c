// The dialog that learns a new direction from examples, which the user marks for one side or the other.

import { INITIAL_STATE } from "../../page/address.js";
import { askedConditions } from "../../page/conditions.js";
import { byId, drawList, onDismiss, setOpen } from "../../page/dom.js";
import { mirror } from "../../page/mirror.js";
import { ask } from "../../page/server.js";
import { state, update, updateWithin, watch } from "../../page/state.js";
import { randomSeed, seedPicture, seedsFrom } from "../../page/steps.js";
import { setTile, THUMBNAIL_SIZE, tile } from "../../page/widgets.js";

const PAGE = 36;
/** Examples are not truncated, so that they differ as much as the model's pictures can. */
const PSI = 1;
const SIDE_NAMES = { target: "towards", source: "away from", none: "unmarked" };

/** Set up the dialog. `onSaved` is called when there is a new direction. */
export function setUpMarking(onSaved) {
  byId("new-direction").onclick = open;
  onDismiss(byId("marking"), () => updateWithin("marking", { isOpen: false }));
  byId("earlier-examples").onclick = () => turnPage(-1);
  byId("more-examples").onclick = () => turnPage(1);
  byId("naming").onsubmit = async () => {
    await save(byId("direction-name").value);
    byId("naming").reset();
    update({ marking: INITIAL_STATE.marking });
    onSaved();
  };

  watch(
    () => state.marking,
    ({ isOpen }) => {
      setOpen(byId("marking"), isOpen);
      drawMarks();
    },
  );
  mirror(byId("examples"), "create", requestExamples, drawExamples);
}

/** Go on with the examples that have been marked so far, or else draw new ones under the current conditions. */
function open() {
  const { source, target } = state.marking;
  if (source.length + target.length > 0) {
    updateWithin("marking", { isOpen: true });
  } else {
    updateWithin("marking", { isOpen: true, conditions: askedConditions(), firstSeed: randomSeed() });
  }
}

function turnPage(by) {
  updateWithin("marking", { firstSeed: Math.max(0, state.marking.firstSeed + by * PAGE) });
}

function requestExamples() {
  const { isOpen, conditions, firstSeed } = state.marking;
  return isOpen ? { seeds: seedsFrom(firstSeed, PAGE), conditions, psi: PSI, size: THUMBNAIL_SIZE } : null;
}

function drawExamples(images, { seeds }) {
  const tiles = drawList(byId("examples"), seeds, (seed) => tile(() => markNextSide(seed)));
  tiles.forEach((made, index) => {
    setTile(made, images[index], "");
  });
  drawMarks();
}

function sideOf(seed) {
  return ["target", "source"].find((side) => state.marking[side].includes(seed)) ?? "none";
}

/** Move an example on, from unmarked to towards, to away from, and back to unmarked. */
function markNextSide(seed) {
  const target = state.marking.target.filter((marked) => marked !== seed);
  const source = state.marking.source.filter((marked) => marked !== seed);
  if (sideOf(seed) === "none") {
    target.push(seed);
  } else if (sideOf(seed) === "target") {
    source.push(seed);
  }
  updateWithin("marking", { source, target }, "marking");
}

function drawMarks() {
  [...byId("examples").children].forEach((made, index) => {
    const side = sideOf(Number(made.dataset.key));
    made.dataset.side = side;
    made.querySelector("span").textContent = side === "none" ? "" : SIDE_NAMES[side];
    made.ariaLabel = `Example ${index + 1}, ${SIDE_NAMES[side]}`;
  });
  byId("marked").textContent = `${state.marking.target.length} towards, ${state.marking.source.length} away from`;
}

async function save(name) {
  const { conditions, source, target } = state.marking;
  if (source.length === 0 || target.length === 0) {
    throw new Error("Mark at least one picture on each side.");
  }
  const pictures = (seeds) => seeds.map((seed) => seedPicture(seed, conditions, PSI));
  await ask("learn-direction", { name, source: pictures(source), target: pictures(target) });
}
