// The Invert view: brings a picture in, from its record if it has one, and otherwise by a search for its likeness.

import { byId } from "../page/dom.js";
import { mirror } from "../page/mirror.js";
import { clearError } from "../page/notices.js";
import { ask, reports, upload, withName } from "../page/server.js";
import { state, update, watch } from "../page/state.js";
import { refine } from "../page/steps.js";
import { refreshVersions, useModel } from "./versions.js";

/** The inversion or tuning that is under way, if any: its `controller`, which stops it, and a promise that it has `ended`. */
let search = null;
let refreshLikeness;

/** Set up the view, and accept a file that is dropped anywhere on the page. */
export function setUpInvert() {
  byId("file").onchange = () => {
    const [file] = byId("file").files;
    // Emptied, the input reports the same file again if it is chosen again.
    byId("file").value = "";
    return bringIn(file);
  };
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    return bringIn(event.dataTransfer.files[0]);
  });

  byId("stop").onclick = stopSearch;
  byId("refine-likeness").onclick = async () => {
    await stopSearch();
    refine(state.likeness);
  };
  byId("tune").onclick = async () => {
    await stopSearch();
    await startSearch(runTuning);
  };

  const request = () => (state.view === "invert" && state.likeness.length > 0 ? { picture: state.likeness } : null);
  refreshLikeness = mirror(byId("inversion"), "likeness", request, drawReport);
  watch(() => state.likeness, drawButtons);
  watch(() => state.model, stopSearch, { immediately: false });
}

async function bringIn(file) {
  if (file === undefined) {
    return;
  }
  clearError();
  const recorded = await upload("open", file);
  if (recorded !== null) {
    await openRecorded(recorded);
    return;
  }

  await stopSearch();
  update({ view: "invert", inspected: [], likeness: [] });
  await startSearch((signal) => runInversion(file, signal));
}

/** Make `run(signal)` the search that is under way, and wait until it has ended. */
async function startSearch(run) {
  const controller = new AbortController();
  const ended = run(controller.signal).finally(() => {
    search = null;
    drawButtons();
    refreshLikeness();
  });
  search = { controller, ended };
  drawButtons();
  await ended;
}

/** Open a picture that carries its record, with the model that made it. One from a seed sets Create's controls too. */
async function openRecorded({ model, picture, conditions }) {
  if (model !== state.model) {
    await useModel(model);
  }
  const [start] = picture;
  if (start.kind === "seed") {
    update({ view: "create", conditions, psi: start.truncation.psi, firstSeed: start.seed, inspected: picture });
  } else {
    refine(picture);
  }
}

/** Show the search as it goes. When it ends or is stopped, the likeness on the screen enters the state. */
async function runInversion(file, signal) {
  const fingerprint = state.model;
  let lastReport = null;
  drawWaiting();
  for await (const report of reports(withName("invert", file), file, signal)) {
    lastReport = report;
    drawReport(report);
  }
  if (lastReport !== null && fingerprint === state.model) {
    update({ likeness: await ask("store", lastReport.to_store) });
  }
}

/** Show the likeness turning into the user's picture, and then go on to refine it with the tuned model. */
async function runTuning(signal) {
  byId("tune").disabled = true;
  byId("progress").removeAttribute("value");
  let tuned = null;
  for await (const report of reports("tune", JSON.stringify({ picture: state.likeness }), signal)) {
    if (report.model) {
      tuned = report;
    } else {
      byId("likeness").src = report.image;
      byId("distance").textContent = `Tuning, step ${report.step} of ${report.steps}`;
      byId("progress").value = report.step / report.steps;
    }
  }
  if (tuned !== null) {
    await refreshVersions();
    await useModel(tuned.model, { isFollowing: false });
    refine(tuned.picture);
  }
}

async function stopSearch() {
  search?.controller.abort();
  await search?.ended;
}

function drawWaiting() {
  byId("target").removeAttribute("src");
  byId("likeness").removeAttribute("src");
  byId("progress").removeAttribute("value");
  byId("distance").textContent = "Getting ready. The first time, this downloads VGG16 (550 MB).";
  byId("refine-likeness").disabled = true;
  byId("tune").disabled = true;
}

function drawReport({ target, image, step, steps, lpips }) {
  byId("target").src = target;
  byId("likeness").src = image;
  byId("distance").textContent = `Step ${step} of ${steps}, distance ${lpips.toFixed(3)}`;
  byId("progress").value = step / steps;
  byId("refine-likeness").disabled = false;
  byId("tune").disabled = false;
}

function drawButtons() {
  byId("inversion").hidden = search === null && state.likeness.length === 0;
  byId("stop").disabled = search === null;
}
