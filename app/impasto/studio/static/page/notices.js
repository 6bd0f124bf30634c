// Tells the user what went wrong, and what the page is waiting for.

import { byId } from "./dom.js";
import { onEveryChange } from "./state.js";

const waits = [];

/** Show the message of any error that nothing catches, until the user does something else. */
export function setUpNotices() {
  addEventListener("unhandledrejection", (event) => showError(event.reason.message));
  addEventListener("error", (event) => showError(event.error?.message ?? event.message));
  onEveryChange(clearError);
  addEventListener(
    "click",
    (event) => {
      if (event.target.closest("button, a")) {
        clearError();
      }
    },
    { capture: true },
  );
}

/** Show an error, in place of any earlier one. */
export function showError(message) {
  byId("error-text").textContent = message;
  byId("error").hidden = false;
  bringToFront();
}

/** Hide the error. */
export function clearError() {
  byId("error").hidden = true;
}

/** Show `message` until the function that this returns is called. */
export function showWait(message) {
  const wait = { message };
  waits.push(wait);
  drawWaits();
  return () => {
    waits.splice(waits.indexOf(wait), 1);
    drawWaits();
  };
}

/** Show `message` until `promise` settles, and return its result. */
export function waitFor(promise, message) {
  return promise.finally(showWait(message));
}

function drawWaits() {
  byId("waiting").textContent = waits.at(-1)?.message ?? "";
  bringToFront();
}

/** Move the notices into the open dialog, if there is one, because it covers everything outside it. */
function bringToFront() {
  const front = document.querySelector("dialog[open]") ?? byId("views");
  if (byId("notices").parentElement !== front) {
    front.append(byId("notices"));
  }
}
