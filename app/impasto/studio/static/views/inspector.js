// The dialog that shows one picture large, with what can be done with it and the code that makes it.

import { byId, onDismiss, setOpen } from "../page/dom.js";
import { isUpToDate, mirror } from "../page/mirror.js";
import { waitFor } from "../page/notices.js";
import { ask, download } from "../page/server.js";
import { state, update, watch } from "../page/state.js";
import { refine } from "../page/steps.js";
import { figure } from "../page/widgets.js";
import { addKeys } from "./timeline.js";

/** Set up the dialog, which is open whenever `state.inspected` holds a picture. */
export function setUpInspector() {
  onDismiss(byId("inspector"), () => update({ inspected: [] }));
  watch(
    () => state.inspected,
    (picture) => {
      setOpen(byId("inspector"), picture.length > 0);
      byId("nearest").replaceChildren();
      say("");
    },
  );

  let fileName = "";
  const request = () => (state.inspected.length > 0 ? { picture: state.inspected } : null);
  mirror(byId("inspected"), "describe", request, (description) => {
    fileName = description.file_name;
    byId("large").src = description.image;
    byId("large").alt = description.label;
    byId("command").textContent = description.command;
    byId("command").parentElement.hidden = description.command === null;
    byId("python").textContent = description.python;
  });

  byId("to-refine").onclick = () => refine(state.inspected);
  byId("to-keep").onclick = keep;
  byId("to-timeline").onclick = () => {
    addKeys([state.inspected]);
    say(`Added to the timeline as key ${state.keys.length}.`);
  };
  byId("to-download").onclick = () => {
    const name = isUpToDate(byId("inspected")) ? fileName : "picture.png";
    const request = { picture: state.inspected, size: state.size || null };
    return waitFor(download("png", request, name), "Drawing the picture…");
  };
  byId("size").onchange = () => update({ size: Number(byId("size").value) });
  watch(
    () => state.size,
    (size) => {
      byId("size").value = size;
    },
  );
  byId("to-nearest").onclick = showNearest;
  byId("copy-command").onclick = () => copy(byId("command"));
  byId("copy-python").onclick = () => copy(byId("python"));
}

function say(text) {
  byId("inspector-note").textContent = text;
}

async function keep() {
  const picture = state.inspected;
  const { name } = await ask("keep", { picture });
  if (picture === state.inspected) {
    say(`Kept as ${name}.`);
  }
}

async function showNearest() {
  const picture = state.inspected;
  const message = "Comparing. The first time, this reads the whole dataset.";
  const items = await waitFor(ask("nearest", { picture }), message);
  if (picture === state.inspected) {
    const caption = ({ label, lpips }) => (lpips === null ? label : `${label}, LPIPS ${lpips.toFixed(2)}`);
    byId("nearest").replaceChildren(...items.map((item) => figure(item.image, caption(item))));
  }
}

async function copy(code) {
  // Browsers lend the clipboard only to localhost and to HTTPS, so under --host the user has to press the keys.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(code.textContent);
    say("Copied.");
  } else {
    getSelection().selectAllChildren(code);
    say("Selected. Press Ctrl-C to copy it.");
  }
}
