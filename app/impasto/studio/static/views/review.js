// The review behind e_qual, in the Judge view: one question at a time, answered with Y and N.

import { readable } from "../page/conditions.js";
import { byId } from "../page/dom.js";
import { isShortcut } from "../page/gestures.js";
import { isUpToDate, mirror } from "../page/mirror.js";
import { waitFor } from "../page/notices.js";
import { ask, modelAddress } from "../page/server.js";
import { state, update, watch } from "../page/state.js";

/** The questions with their answers so far, and e_qual once all are answered. The server's file is the original. */
let review = { questions: [], score: null };
/** Settles when every answer given so far has been saved or has failed. */
let saving = Promise.resolve();

/** Set up the review. A model without fields has nothing to ask about. */
export function setUpReview(model) {
  byId("review").hidden = model.fields.length === 0;

  const refresh = mirror(
    byId("review"),
    "review",
    () => (state.view === "judge" ? {} : null),
    (answer) => {
      review = answer;
      draw();
    },
  );
  // The answers can also be edited in a spreadsheet, so they are read again on every visit to this view.
  watch(
    () => state.view === "judge",
    (isShown) => {
      if (!isShown) {
        saving.then(refresh);
      }
    },
  );
  watch(() => state.question, draw, { immediately: false });

  byId("begin").onclick = async () => {
    await waitFor(ask("begin-review"), "Drawing the pictures to judge…");
    await refresh();
    byId("yes").focus();
  };
  byId("yes").onclick = () => answer(true);
  byId("no").onclick = () => answer(false);
  byId("previous").onclick = () => move(-1);
  byId("next").onclick = () => move(1);

  const buttonByKey = { y: "yes", n: "no", arrowleft: "previous", arrowright: "next" };
  addEventListener("keydown", (event) => {
    const id = buttonByKey[event.key.toLowerCase()];
    const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (id && isPlain && isShortcut(event) && !event.target.matches("select") && isQuestionOnScreen()) {
      byId(id).click();
    }
  });
}

/** Return whether the middle of the picture, and the question under it, are within the window. */
function isQuestionOnScreen() {
  const picture = byId("questioned").getBoundingClientRect();
  const question = byId("asked").getBoundingClientRect();
  const middle = (picture.top + picture.bottom) / 2;
  return picture.height > 0 && middle >= 0 && question.top < innerHeight;
}

/** Return the index of the first question without an answer from `start` on, going round the end, or -1. */
function nextOpen(start) {
  const { questions } = review;
  const later = questions.findIndex((question, index) => index >= start && question.matches === null);
  return later >= 0 ? later : questions.findIndex((question) => question.matches === null);
}

function shownIndex() {
  const isChosen = state.question >= 1 && state.question <= review.questions.length;
  return isChosen ? state.question - 1 : Math.max(0, nextOpen(0));
}

function show(index) {
  update({ question: index + 1 }, "review");
  draw();
}

function move(by) {
  show(Math.max(0, Math.min(review.questions.length - 1, shownIndex() + by)));
}

/** Answer the question on the screen and move on at once. Answers are saved in order. */
function answer(matches) {
  if (!isUpToDate(byId("review"))) {
    return;
  }
  const index = shownIndex();
  const question = review.questions[index];
  const earlierAnswer = question.matches;
  const fingerprint = state.model;
  question.matches = matches;
  const next = nextOpen(index + 1);
  show(next >= 0 ? next : index);

  saving = saving.then(async () => {
    try {
      const request = { picture: question.picture, field: question.field, matches };
      review.score = (await ask("answer", request, { fingerprint })).score;
      draw();
    } catch (error) {
      // An answer that was not saved is asked for again.
      question.matches = earlierAnswer;
      show(index);
      reportError(error);
    }
  });
}

function progressText() {
  const { questions, score } = review;
  if (questions.length === 0) {
    return "Say whether samples match what was asked for.";
  }
  if (score !== null) {
    return `All answered: e_qual is ${score.toFixed(2)}. Run impasto evaluate to get e_art.`;
  }
  const answered = questions.filter((question) => question.matches !== null);
  return `${answered.length} of ${questions.length} answered.`;
}

function draw() {
  const hasBegun = review.questions.length > 0;
  byId("review-state").textContent = progressText();
  byId("begin").hidden = hasBegun;
  byId("question").hidden = !hasBegun;
  if (hasBegun) {
    const { picture, field, asked, matches } = review.questions[shownIndex()];
    byId("questioned").src = modelAddress(`review/${encodeURIComponent(picture)}.png`);
    byId("asked").textContent = `${shownIndex() + 1}. Does it match ${field}: ${readable(asked)}?`;
    byId("yes").ariaPressed = matches === true;
    byId("no").ariaPressed = matches === false;
  }
}
