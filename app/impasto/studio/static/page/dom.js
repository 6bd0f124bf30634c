// Makes and updates elements. Text only ever enters the page as text, never as markup.

/** Return the element with this id. */
export function byId(id) {
  return document.getElementById(id);
}

/** Make an element with these properties and children. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Make a button. Its `properties` may give it a fuller `ariaLabel` than its text. */
export function button(text, onPress, properties = {}) {
  return element("button", { type: "button", onclick: onPress, ...properties }, text);
}

/**
 * Give `parent` one child for each key, in order, and return the children.
 *
 * A child whose key was there before is kept, and so keeps the keyboard's focus. `create(key)` makes the others.
 */
export function drawList(parent, keys, create) {
  const wanted = new Set(keys.map(String));
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.dataset.key)) {
      kept.set(child.dataset.key, child);
    } else {
      child.remove();
    }
  }
  return keys.map((key, index) => {
    const child = kept.get(String(key)) ?? create(key);
    child.dataset.key = key;
    if (parent.children[index] !== child) {
      parent.insertBefore(child, parent.children[index] ?? null);
    }
    return child;
  });
}

/** Fill a `<select>` or `<datalist>` from `{value, label}` objects. The label defaults to the value. */
export function setOptions(select, options) {
  const children = drawList(
    select,
    options.map((option) => option.value),
    (value) => new Option("", value),
  );
  options.forEach(({ value, label }, index) => {
    children[index].textContent = label ?? value;
  });
}

/** Set an input's text. Equal text is left alone, so that the caret of someone who is typing stays put. */
export function setText(input, text) {
  if (input.value !== text) {
    input.value = text;
  }
}

/** Show a dialog as a modal, or close it. */
export function setOpen(dialog, isOpen) {
  if (isOpen && !dialog.open) {
    dialog.showModal();
  } else if (!isOpen) {
    dialog.close();
  }
}

/** Call `dismiss` when the user closes a dialog, with its button or with Escape. */
export function onDismiss(dialog, dismiss) {
  dialog.querySelector(".close").onclick = dismiss;
  dialog.oncancel = dismiss;
}

/** Return the whole numbers from 0 up to, but without, `count`. */
export function range(count) {
  return Array.from({ length: count }, (_, index) => index);
}
