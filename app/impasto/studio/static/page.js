// What every view needs: elements, requests and notices. Text only ever enters the page as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setOptions(select, options) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label ?? value, value)));
}

export function slider(name, { min = 0, max = 1, value = 0 }, onInput) {
  const input = element("input", { type: "range", min, max, step: 0.01, ariaLabel: name });
  const output = element("output");
  const row = element("label", { className: "slider", title: name }, element("span", {}, name), input, output);
  row.set = (number) => {
    input.value = number;
    output.value = Number(number).toFixed(2);
  };
  input.oninput = () => {
    row.set(input.valueAsNumber);
    onInput(input.valueAsNumber);
  };
  row.set(value);
  return row;
}

// A button that shows a picture. It stays in place when the picture changes, and so keeps the keyboard's focus.
export function tile(onPress) {
  const image = element("img", { alt: "", decoding: "sync", draggable: false });
  const caption = element("span");
  const button = element("button", { className: "tile", type: "button" }, image, caption);
  button.onclick = () => button.picture && onPress(button.picture, button);
  button.show = (picture, name = picture.label, text = "") => {
    button.picture = picture;
    image.src = picture.image;
    button.ariaLabel = name;
    caption.textContent = text;
    return button;
  };
  return button;
}

export function figure({ image, label }, caption = label) {
  return element("figure", { title: label }, element("img", { src: image, alt: label }), element("figcaption", {}, caption));
}

export function notify(message) {
  const notice = $("notice");
  notice.firstChild.textContent = message;
  notice.hidden = !message;
  (document.querySelector("dialog[open]") ?? document.querySelector("main")).prepend(notice);
}

export async function send(path, body, signal) {
  let reply;
  try {
    reply = await fetch(`api/${path}`, { method: "POST", body, signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The studio does not answer. Is it still running in its terminal?");
  }
  if (!reply.ok) throw new Error((await reply.json().catch(() => ({}))).error ?? `The studio answered ${reply.status}.`);
  return reply;
}

export const ask = async (path, request = {}) => (await send(path, JSON.stringify(request))).json();

export async function download(path, request, name) {
  const href = URL.createObjectURL(await (await send(path, JSON.stringify(request))).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// One run at a time. Calls made meanwhile become one more run, on the state as it is by then.
export function newestOnly(busy, work) {
  let running = null;
  let isStale = false;
  async function run() {
    busy.ariaBusy = "true";
    while (isStale) {
      isStale = false;
      await work().catch((error) => isStale || notify(error.message));
    }
    busy.ariaBusy = "false";
    running = null;
  }
  return () => {
    isStale = true;
    return (running ??= run());
  };
}

export const randomSeed = () => Math.floor(Math.random() * 1e6);
