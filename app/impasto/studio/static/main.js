// Joins the views, and shows the one that the address names.
import { setUpCreate } from "./create.js";
import { setUpInvert } from "./invert.js";
import { setUpDataset, setUpReview } from "./judge.js";
import { setUpInspector, setUpKeep } from "./keep.js";
import { setUpMarking } from "./marking.js";
import { $, ask, notify } from "./page.js";
import { setUpRefine } from "./refine.js";

addEventListener("unhandledrejection", ({ reason }) => notify(reason.message));
addEventListener("submit", (event) => event.target.method === "dialog" || event.preventDefault());
document.querySelectorAll("dialog").forEach((dialog) => (dialog.onclose = () => notify("")));
$("notice").lastChild.onclick = () => notify("");

async function start() {
  const model = await ask("about");
  document.title = `${model.name} · Impasto`;
  $("model").textContent = `${model.name}: ${model.summary.replace(/, fingerprint.*/, "")}`;

  function toRefine(picture) {
    refine.open(picture);
    location.hash = "refine";
  }
  async function restore(picture) {
    if (!("seed" in picture.state.cell.origin)) return toRefine(picture);
    location.hash = "create";
    await create.restore(picture.state.cell);
    inspect(picture);
  }

  const inspect = setUpInspector(toRefine);
  const create = setUpCreate(model, inspect);
  const refine = setUpRefine(model, inspect);
  setUpMarking(create.conditions, refine.listDirections);
  setUpInvert(restore, toRefine);
  const onEntry = { keep: [setUpKeep(inspect)], judge: [setUpReview(model), setUpDataset()] };

  function route() {
    const views = [...document.querySelectorAll("[data-view]")];
    const name = (views.find((view) => `#${view.dataset.view}` === location.hash) ?? views[0]).dataset.view;
    views.forEach((view) => (view.hidden = view.dataset.view !== name));
    document.querySelectorAll("nav a").forEach((link) => (link.ariaCurrent = link.hash === `#${name}` ? "page" : null));
    onEntry[name]?.forEach((enter) => enter());
  }
  addEventListener("hashchange", route);
  route();
}

start();
