// Judge: the review behind e_qual, answered from the keyboard, and the dataset by field.
import { $, ask, figure, newestOnly, setOptions } from "./page.js";

export function setUpReview(model) {
  let questions = [];
  let score = null;
  let number = 0;
  let saving = Promise.resolve();

  function draw() {
    const answered = questions.filter((each) => each.matches !== null).length;
    const done = score && `All answered: e_qual is ${score.value.toFixed(2)}. Run impasto evaluate to get e_art.`;
    const idle = model.fields.length ? "Say whether samples match what was asked for." : "This model has no conditions to review.";
    $("review-state").textContent = done || (questions.length ? `${answered} of ${questions.length} answered.` : idle);
    $("begin").hidden = questions.length > 0 || !model.fields.length;
    $("question").hidden = !questions.length;
    if (!questions.length) return;
    const { picture, field, asked, matches } = questions[number];
    $("questioned").src = `review/${picture}.png`;
    $("asked").textContent = `${number + 1}. Does it match ${field}: ${asked}?`;
    $("yes").ariaPressed = matches === true;
    $("no").ariaPressed = matches === false;
  }

  function take(review) {
    ({ questions, score } = review);
    number = Math.max(0, questions.findIndex((each) => each.matches === null));
    draw();
  }

  const move = (by) => draw((number = Math.max(0, Math.min(questions.length - 1, number + by))));

  // The page moves on at once. Answers are saved in order, and one that fails is asked again.
  function answer(matches) {
    const own = number;
    questions[own].matches = matches;
    move(1);
    saving = saving.catch(() => {}).then(() => ask("answer", { number: own, matches })).then(
      (review) => draw((score = review.score)),
      (error) => {
        questions[(number = own)].matches = null;
        draw();
        throw error;
      },
    );
  }

  const keys = { y: () => answer(true), n: () => answer(false), arrowleft: () => move(-1), arrowright: () => move(1) };
  [$("yes").onclick, $("no").onclick, $("previous").onclick, $("next").onclick] = Object.values(keys);
  $("begin").onclick = async () => {
    take(await ask("begin"));
    $("review").focus();
  };
  addEventListener("keydown", (event) => {
    const isMeant = location.hash === "#judge" && questions.length && !event.target.matches("select, input");
    if (isMeant && !event.repeat && !event.ctrlKey && !event.metaKey && !event.altKey) keys[event.key.toLowerCase()]?.();
  });
  return async () => take(await saving.catch(() => {}).then(() => ask("review")));
}

export function setUpDataset() {
  let fields = null;
  let start = 0;
  const load = newestOnly($("items"), async () => {
    const [from, field] = [start, $("browse-field").value];
    const page = await ask("dataset", { start: from, ...(field && { field, value: $("browse-value").value }) }).catch((error) => {
      $("browse-count").textContent = error.message;
    });
    $("browse-field").hidden = !page;
    $("browse-value").hidden = !field;
    if (!page) return;
    if (!fields) setOptions($("browse-field"), [["", "All"], ...Object.keys((fields = page.fields)).map((name) => [name])]);
    $("items").replaceChildren(...[...$("items").children].slice(0, from), ...page.items.map((item) => figure(item)));
    $("browse-count").textContent = `${page.count.toLocaleString()} pictures`;
    $("more-items").hidden = $("items").children.length >= page.count;
  });

  $("browse-field").onchange = () => {
    setOptions($("browse-value"), (fields[$("browse-field").value] ?? []).map(([name, count]) => [name, `${name} (${count})`]));
    load((start = 0));
  };
  $("browse-value").onchange = () => load((start = 0));
  $("more-items").onclick = () => load((start = $("items").children.length));
  return () => fields || load();
}
