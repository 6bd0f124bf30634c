// The parts that several views share: sliders, chips, text boxes, and pictures.

import { button, element } from "./dom.js";
import { watch } from "./state.js";

const MOST_CHARACTERS = 2000;
/** Pictures follow typed text once the typing has paused for this long. */
const TYPING_PAUSE_MS = 300;
/** Pictures that are shown small are asked for with a longer side of at most this many pixels. */
export const THUMBNAIL_SIZE = 256;

/** Make a labelled slider that shows its value, and calls `onInput(number)` as it moves. */
export function slider(name, { min = 0, max = 1, step = 0.01 }, onInput) {
  const input = element("input", { type: "range", min, max, step, ariaLabel: name });
  input.oninput = () => onInput(input.valueAsNumber);
  const shownValue = element("span", { className: "value", ariaHidden: "true" });
  return element("label", { className: "slider" }, element("span", {}, name), input, shownValue);
}

/** Move a slider to `value`, and write `text` beside it. */
export function setSlider(row, value, text = value.toFixed(2)) {
  const input = row.querySelector("input");
  input.value = value;
  input.ariaValueText = text;
  row.querySelector(".value").textContent = text;
}

/** Call `onText(text)` once typing in `input` pauses, and at once on Enter or on leaving it. */
export function onTyped(input, onText) {
  let timer;
  input.maxLength = MOST_CHARACTERS;
  input.onchange = () => {
    clearTimeout(timer);
    onText(input.value);
  };
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(input.onchange, TYPING_PAUSE_MS);
  };
}

/** Show a button as pressed whenever `isPressed()` holds for the state, and return the button. */
export function showPressedWhile(pressable, isPressed) {
  watch(isPressed, (value) => {
    pressable.ariaPressed = value;
  });
  return pressable;
}

/** Make a button that shows a picture. It stays in place when its picture changes, and so keeps the focus. */
export function tile(onPress) {
  const image = element("img", { alt: "", decoding: "sync", draggable: false });
  const made = button(image, onPress, { className: "tile", ariaLabel: "Picture" });
  made.append(element("span"));
  return made;
}

/** Show the image at the address `image` in a tile. `name` is for screen readers, and `caption` is written on it. */
export function setTile(made, image, name, caption = "") {
  made.querySelector("img").src = image;
  made.querySelector("span").textContent = caption;
  made.ariaLabel = name;
}

/** Make a picture with a caption under it. */
export function figure(image, caption) {
  return element("figure", {}, element("img", { src: image, alt: "" }), element("figcaption", {}, caption));
}
