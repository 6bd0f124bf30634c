"""e_qual, a person's judgement of whether samples match their conditions (Dobler et al. 2022, equation 6)."""

import csv
import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev

import numpy as np
import torch
from jinja2 import Template
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_core.folders import FolderFormat
from impasto_core.inputs.names import name_key
from impasto_core.inputs.tables import read_table
from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_evaluation.metrics.distances import Z_95, Score
from impasto_training.generator import sample
from impasto_training.storage.models import StoredModel

log = logging.getLogger("impasto")

REVIEWS = Path("reviews")
REVIEW = FolderFormat("review", 1, "review.json", ())
ANSWERS = dict.fromkeys(("y", "yes", "1", "true"), True) | dict.fromkeys(("n", "no", "0", "false"), False)
PAGE = Template(
    """<!DOCTYPE html><meta charset="utf-8"><title>Review</title>
<style>body{font:16px sans-serif;margin:2em;background:#faf8f4}figure{display:inline-block;width:256px;margin:1em;
vertical-align:top}img{width:256px}</style>
<h1>Does each picture match?</h1>
<p>Write y or n in the column <code>matches</code> of answers.csv.
{% if synthetic %}The model learnt from synthetic data.{% endif %}</p>
{% for picture, asked in questions.items() %}<figure><img src="{{ picture }}.png" alt="{{ picture }}">
<figcaption><b>{{ picture }}</b>{% for field, value in asked.items() %}<br>{{ field }}: {{ value }}{% endfor %}
</figcaption></figure>{% endfor %}""",
    autoescape=True,
)


@dataclass(frozen=True)
class Question:
    """Whether `picture` matches the value that was `asked` of `field`."""

    picture: str
    field: str
    asked: str
    matches: bool | None


def start_review(model: StoredModel, dataset: Dataset, count: int) -> Path:
    """Draw untruncated samples, and write a page to look at and a table to fill in. Answers are never replaced."""
    generator, folder = model.generator, REVIEWS / model.card.fingerprint
    if folder.exists():
        raise ImpastoError(f"This model already has a review. Fill in {folder / 'answers.csv'}, or delete {folder}.")
    table, rng = ConditionTable(dataset, generator.schema), np.random.default_rng(0)
    drawn = table.draw_fields(items := np.resize(rng.permutation(len(dataset)), 20 * count), rng)
    names = {
        field: column.names or dataset.texts(field)
        for field, column in table.columns.items()
        if (drawn[field].entries >= 0).any()
    }
    # Nobody can judge UNKNOWN, so only known values are asked about.
    asked = [{f: names[f][d.entries[i]] for f, d in drawn.items() if d.entries[i] >= 0} for i in range(len(items))]
    rows = [i for i, values in enumerate(asked) if values][:count]
    if not rows:
        raise ImpastoError("The model has no conditions to review.")
    questions = {f"sample{number:03d}": asked[row] for number, row in enumerate(rows)}
    c = generator.schema.join({field: d.vectors[rows] for field, d in drawn.items()}, len(rows))
    pixels = sample(generator, generator.prior.for_seeds(range(len(rows))), torch.from_numpy(c))
    with staged(folder) as partial:
        (partial / "pictures").mkdir(parents=True)
        REVIEW.write_header(partial, {"questions": questions})
        for name, picture in zip(questions, pixels, strict=True):
            Image.fromarray(picture).save(partial / "pictures" / f"{name}.png")
        page = PAGE.render(questions=questions, synthetic=model.card.synthetic)
        (partial / "pictures" / "index.html").write_text(page, "utf-8")
        with (partial / "answers.csv").open("w", newline="", encoding="utf-8-sig") as file:
            lines = ([name, f, _inert(v), ""] for name, values in questions.items() for f, v in values.items())
            csv.writer(file).writerows([["picture", "field", "asked", "matches"], *lines])
    return folder


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def read_review(fingerprint: str) -> list[Question] | None:
    """This very model's questions with the answers so far, if it has a review."""
    if not (folder := REVIEWS / fingerprint).exists():
        return None
    questions, table = REVIEW.read_header(folder)["questions"], read_table(folder / "answers.csv", ["picture"])
    table.require("field", "matches")
    answers: dict[str, dict[str, bool]] = defaultdict(dict)
    for line, *cells in zip(table.lines, *map(table.strings, ("picture", "field", "matches")), strict=True):
        picture, field, answer = map(name_key, cells)
        if answer and answer not in ANSWERS:
            raise ImpastoError(f"{table.path}, line {line}: '{answer}' is no answer. Write y or n.")
        if answer and answers[picture].setdefault(field, ANSWERS[answer]) != ANSWERS[answer]:
            raise ImpastoError(f"{table.path}, line {line}: {picture}'s {field} has two answers. Keep one.")
    return [
        Question(picture, field, value, answers[picture].get(name_key(field)))
        for picture, asked in questions.items()
        for field, value in asked.items()
    ]


def save_answer(fingerprint: str, question: Question) -> None:
    """Write one answer into answers.csv. Its other cells stay, in any column that a person has added too."""
    table = read_table(path := REVIEWS / fingerprint / "answers.csv", ["picture"])
    rows = [
        dict(zip(table.columns, cells, strict=True)) for cells in zip(*map(table.strings, table.columns), strict=True)
    ]
    own = [
        row
        for row in rows
        if (name_key(row["picture"]), name_key(row["field"])) == (question.picture, name_key(question.field))
    ]
    if not own:
        rows += (own := [{"picture": question.picture, "field": question.field}])
    for row in own:
        row["matches"] = {True: "y", False: "n", None: ""}[question.matches]
    with staged(path) as partial, partial.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows(
            [list(table.columns), *([_inert(row.get(name, "")) for name in table.columns] for row in rows)]
        )


def e_qual(questions: list[Question]) -> Score | None:
    """None unless every question has an answer."""
    by_picture = defaultdict(list)
    for question in questions:
        if question.matches is None:
            return None
        by_picture[question.picture].append(question.matches)
    shares = list(map(fmean, by_picture.values()))
    return Score(fmean(shares), Z_95 * pstdev(shares) / len(shares) ** 0.5, {"generated": len(shares)})


def read_e_qual(fingerprint: str) -> Score | None:
    questions = read_review(fingerprint) or []
    if open_questions := sum(question.matches is None for question in questions):
        log.info(
            f"{REVIEWS / fingerprint / 'answers.csv'} has {open_questions} open questions, so there is no e_qual yet."
        )
    return e_qual(questions) if questions else None
