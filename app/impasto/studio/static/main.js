// Starts the page: restores its state, asks the server about the model, and sets up every view.
//
// The page has one state (page/state.js). A control only changes that state, and everything on the
// screen is drawn from it. Pictures are drawn by the server, and page/mirror.js keeps them up to date.

import { byId } from "./page/dom.js";
import { ignoreStrayRepeats } from "./page/gestures.js";
import { setUpNotices } from "./page/notices.js";
import { ask, listModels } from "./page/server.js";
import { finishGesture, restoreState, watch } from "./page/state.js";
import { setUpCreate } from "./views/create.js";
import { setUpDataset } from "./views/dataset.js";
import { setUpInspector } from "./views/inspector.js";
import { setUpInvert } from "./views/invert.js";
import { setUpKeep } from "./views/keep.js";
import { setUpDirections } from "./views/refine/directions.js";
import { setUpRefine } from "./views/refine/refine.js";
import { setUpReview } from "./views/review.js";
import { setUpTimeline } from "./views/timeline.js";
import { setUpVersions, untilModelIsAvailable } from "./views/versions.js";
import { setUpVideo } from "./views/video.js";

function showView(name) {
  scrollTo(0, 0);
  for (const section of document.querySelectorAll("[data-view]")) {
    section.hidden = section.dataset.view !== name;
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
}

setUpNotices();
ignoreStrayRepeats();
// Forms are only there to group controls and to give Enter a meaning. None loads another page.
addEventListener("submit", (event) => event.preventDefault());

const listing = await listModels();
restoreState(listing.path, listing.latest);
setUpVersions(listing);
await untilModelIsAvailable();

const model = await ask("about");
watch((state) => state.view, showView);
setUpCreate(model);
setUpRefine(model);
setUpDirections(model);
setUpInvert();
setUpKeep();
setUpTimeline();
setUpVideo();
setUpReview(model);
setUpDataset(model);
setUpInspector();
byId("views").ariaBusy = "false";

// The controls were built for this model, so one with other fields or layers needs a fresh page.
watch(
  (state) => state.model,
  async () => {
    if (JSON.stringify(await ask("about")) !== JSON.stringify(model)) {
      finishGesture();
      location.reload();
    }
  },
  { immediately: false },
);
