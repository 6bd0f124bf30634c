// Conditions, as the state holds them and as requests need them.
//
// A category or a distribution holds weights by value, a text or tags hold what was typed, and a number field
// holds a number, or a list of them. A field without an entry is a wildcard.

import { state } from "./state.js";

/** Return the conditions to draw with: the state's, without the weights that were slid down to zero. */
export function askedConditions() {
  const asked = {};
  for (const [name, value] of Object.entries(state.conditions)) {
    if (!isWeights(value)) {
      asked[name] = value;
      continue;
    }
    const positive = Object.entries(value).filter(([, weight]) => weight > 0);
    if (positive.length > 0) {
      asked[name] = Object.fromEntries(positive);
    }
  }
  return asked;
}

/** Return whether a field takes one of its listed values, rather than something typed. */
export function isChoice(field) {
  return field.kind === "category" || field.kind === "distribution";
}

/** Return a value, listed or typed, as a condition. A listed one is wrapped, so that its commas are not parsed. */
export function asCondition(field, value) {
  return { [field.name]: isChoice(field) ? [value] : value };
}

/** Return those of `conditions` that a model with these `fields` understands. */
export function knownConditions(conditions, fields) {
  const known = {};
  for (const field of fields) {
    const value = conditions[field.name];
    if (isChoice(field) && isWeights(value)) {
      known[field.name] = Object.fromEntries(Object.entries(value).filter(([name]) => field.values.includes(name)));
    } else if (!isChoice(field) && value !== undefined && !isWeights(value)) {
      known[field.name] = value;
    }
  }
  return known;
}

/** Return a value as it reads best: with spaces where folder names have underscores. */
export function readable(value) {
  return String(value).replaceAll("_", " ");
}

/** Return the values of some conditions in a few words. */
export function describeConditions(conditions) {
  const values = Object.values(conditions).flatMap((value) => (isWeights(value) ? Object.keys(value) : (value ?? [])));
  return values.map(readable).join(", ");
}

/** Return whether typed text says anything, beyond spaces and commas. */
export function hasWords(text) {
  return /[^\s,]/.test(text);
}

/** Return whether a condition holds weights by value. */
export function isWeights(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
