// Invert: bring in a picture, from its record if it has one, and otherwise by a search that can be watched.
import { $, notify, send } from "./page.js";

const MOST_BYTES = 32 << 20;

async function* lines(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const found = (rest + part.value).split("\n");
    rest = found.pop();
    yield* found.map((line) => JSON.parse(line));
  }
}

export function setUpInvert(restore, refine) {
  let search = null;
  let likeness = null;

  function show(report) {
    if (report.error) throw new Error(report.error);
    if (report.target) return ($("target").src = report.target);
    likeness = report.picture;
    $("likeness").src = likeness.image;
    $("distance").textContent = `Step ${report.step} of ${report.steps}, distance ${report.lpips.toFixed(3)}`;
    $("progress").value = report.step / report.steps;
    $("refine-likeness").disabled = false;
  }

  async function take(file) {
    notify("");
    if (file.size > MOST_BYTES) throw new Error(`${file.name} is over the limit of ${MOST_BYTES >> 20} MB.`);
    const query = new URLSearchParams({ name: file.name });
    const known = await (await send(`open?${query}`, file)).json();
    if (known) return restore(known);

    search?.abort();
    const own = (search = new AbortController());
    location.hash = "invert";
    for (const [id, attribute] of [["target", "src"], ["likeness", "src"], ["progress", "value"]]) $(id).removeAttribute(attribute);
    $("distance").textContent = "Getting ready. The first time, this downloads VGG16 (550 MB).";
    $("inversion").hidden = $("cancel").disabled = false;
    $("refine-likeness").disabled = true;
    try {
      for await (const report of lines(await send(`invert?${query}`, file, own.signal))) show(report);
    } catch (error) {
      if (own.signal.aborted) return;
      $("inversion").hidden = true;
      throw error;
    } finally {
      if (search === own) $("cancel").disabled = true;
      if (search === own && $("progress").position < 0) $("inversion").hidden = true;
    }
  }

  $("cancel").onclick = () => search.abort();
  $("refine-likeness").onclick = () => refine(likeness, search.abort());
  $("file").onchange = ({ target }) => {
    const [file] = target.files;
    target.value = "";
    return file && take(file);
  };
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) take(event.dataTransfer.files[0]);
  });
}
