// A new direction, from examples marked on each side.
import { $, ask, randomSeed, tile } from "./page.js";

const PAGE = 36;
const WORDS = { target: "towards", source: "away from" };

export function setUpMarking(conditions, onSaved) {
  const side = (name) => [...$("examples").querySelectorAll(`[data-side=${name}]`)].map((each) => each.picture.state);
  const count = () => ($("marked").textContent = `${side("target").length} towards, ${side("source").length} away from`);

  function mark(picture, button) {
    const next = { undefined: "target", target: "source" }[button.dataset.side];
    if (next) button.dataset.side = next;
    else delete button.dataset.side;
    button.ariaLabel = `Example, ${WORDS[next] ?? "unmarked"}`;
    count();
  }

  async function more() {
    const pictures = await ask("create", { seeds: Array.from({ length: PAGE }, randomSeed), conditions: conditions(), psi: 1 });
    $("examples").append(...pictures.map((picture) => tile(mark).show(picture, "Example, unmarked")));
  }

  $("new-direction").onclick = () => {
    $("marking").showModal();
    count();
    if (!$("examples").children.length) more();
  };
  $("more-examples").onclick = more;
  $("naming").onsubmit = async () => {
    const [source, target] = [side("source"), side("target")];
    if (!source.length || !target.length) throw new Error("Mark at least one picture on each side.");
    onSaved(await ask("direction", { name: $("direction-name").value, source, target }));
    $("examples").replaceChildren();
    $("naming").reset();
    $("marking").close();
  };
}
