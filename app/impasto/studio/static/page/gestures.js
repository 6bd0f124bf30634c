// Keeps a double click or a held key from pressing a button that the user never aimed at.

/**
 * Let a repeated press count only on the control that got the first one.
 *
 * The first click of a double click may open a dialog, or remove a card so that the next one slides under
 * the pointer. Holding Enter does the same once the focus has moved. A button of the class `once` stays in
 * place while what it acts on changes, so it takes no repeats at all.
 */
export function ignoreStrayRepeats() {
  let firstPressed = null;

  function check(event, isRepeat) {
    const control = event.target.closest("button, a, label") ?? event.target;
    if (!isRepeat) {
      firstPressed = control;
    } else if (control !== firstPressed || control.matches(".once")) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  addEventListener("click", (event) => check(event, event.detail > 1), { capture: true });
  addEventListener(
    "keydown",
    (event) => {
      if (event.key === "Enter") {
        check(event, event.repeat);
      }
    },
    { capture: true },
  );
}

/** Return whether a key press is free to be a shortcut: no dialog is open, and nobody is typing or choosing. */
export function isShortcut(event) {
  const isTyping = event.target.matches("input:not([type=range], [type=checkbox], [type=file])");
  return !isTyping && !document.querySelector("dialog[open]");
}
