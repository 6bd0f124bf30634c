// Keep: one picture at full size with what can be done with it, and the favourites.
import { $, ask, download, element, figure, notify, tile } from "./page.js";

export function setUpInspector(refine) {
  let picture = null;
  const note = (text) => ($("inspector-note").textContent = text);

  $("to-refine").onclick = () => refine(picture, $("inspector").close());
  $("to-keep").onclick = async () => note(`Kept as ${(await ask("favourite", picture.state)).name}.`);
  $("to-download").onclick = () => {
    const { seed } = picture.state.cell.origin;
    return download("png", picture.state, seed === undefined ? "refined.png" : `seed${String(seed).padStart(4, "0")}.png`);
  };
  $("to-nearest").onclick = async () => {
    const asked = picture;
    note("Comparing. The first time, this reads the whole dataset.");
    const items = await ask("nearest", asked.state).finally(() => asked === picture && note(""));
    if (asked === picture) $("nearest").replaceChildren(...items.map((item) => figure(item, item.lpips === null ? item.label : `LPIPS ${item.lpips.toFixed(2)}`)));
  };

  return (chosen) => {
    if (chosen.problem) return notify(chosen.problem);
    picture = chosen;
    Object.assign($("large"), { src: picture.image, alt: picture.label });
    $("command").textContent = picture.command;
    $("command").hidden = !picture.command;
    $("python").textContent = picture.python;
    $("nearest").replaceChildren();
    note("");
    $("inspector").showModal();
  };
}

export function setUpKeep(inspect) {
  const ticked = () => [...$("favourites").querySelectorAll(":checked")].map((box) => box.picture.state);
  const count = () => ($("video").disabled = ticked().length < 2);

  function card(picture) {
    const box = element("input", { type: "checkbox", picture, disabled: Boolean(picture.problem), onchange: count });
    const remove = element("button", { onclick: () => ask("forget", { name: picture.name }).then(show) }, "Remove");
    return element("figure", {}, tile(inspect).show(picture), element("div", { className: "row" }, element("label", {}, box, " in video"), remove));
  }

  async function show() {
    const pictures = await ask("favourites");
    $("favourites").replaceChildren(...pictures.map(card));
    $("no-favourites").hidden = pictures.length > 0;
    count();
  }

  $("video").onclick = () => download("video", { stops: ticked() }, "favourites.mp4");
  return show;
}
