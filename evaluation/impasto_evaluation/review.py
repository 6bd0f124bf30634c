"""e_qual, a person's judgement of whether samples match their conditions (Dobler et al. 2022, equation 6).

A review is a folder named after the model's fingerprint. It holds the questions, the pictures, and a table of answers
that a person fills in. The pictures are not committed; the review keeps their condition vectors to draw them again.
"""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev

import numpy as np
import torch
from huggingface_hub.constants import HF_HUB_CACHE
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_core.folders import FolderFormat
from impasto_core.inputs.names import name_key
from impasto_core.inputs.tables import read_table
from impasto_core.state import STATE
from impasto_dataset.conditions import NO_ENTRY, ConditionTable, NumberColumn
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats, Number
from impasto_dataset.schema import Schema
from impasto_evaluation.reports.spreadsheets import write_csv
from impasto_evaluation.reports.templates import render_page
from impasto_evaluation.score import Z_95, Score
from impasto_training.generator import sample
from impasto_training.storage.models import StoredModel
from impasto_training.storage.snapshots import keep_snapshot

log = logging.getLogger("impasto")

REVIEWS = Path("reviews")
REVIEW = FolderFormat("review", 1, "review.json", ())
ANSWERS_FILE = "answers.csv"
CONDITIONS_FILE = "conditions.npz"
PICTURES = "pictures"
YES = ("y", "yes", "1", "true")
NO = ("n", "no", "0", "false")
# Items without any known value cannot be reviewed, so this many are drawn for each picture that is wanted.
CANDIDATES_PER_PICTURE = 20


@dataclass(frozen=True)
class Question:
    """Asks whether `picture` matches the value that was `asked` of `field`. `matches` is None until it is answered."""

    picture: str
    field: str
    asked: str
    matches: bool | None


def review_folder(model: StoredModel) -> Path:
    """Return the folder of a model's review, `reviews/FINGERPRINT` in the model's project. It may not exist yet.

    If that has none and the working directory has one, it is that one, so that no answers are left behind.
    """
    name = REVIEWS / model.card.fingerprint
    in_project = _project_of(model.folder) / name
    if name.exists() and not in_project.exists():
        return name
    return in_project.relative_to(Path.cwd()) if in_project.is_relative_to(Path.cwd()) else in_project


def _project_of(model_folder: Path) -> Path:
    """Return the project that holds a model's folder, or else the folder above it."""
    # A link to the models' folder on another disk must not lead out of the project, so links are not resolved.
    model_folder = Path(os.path.normpath(model_folder.absolute()))
    if model_folder.is_relative_to(HF_HUB_CACHE):
        return Path.cwd()
    for ancestor in model_folder.parents:
        if (ancestor / "dvc.yaml").exists():
            return ancestor
        if ancestor.name in ("models", STATE.name):
            return ancestor.parent
    return model_folder.parent


def start_review(model: StoredModel, dataset: Dataset, count: int) -> Path:
    """Draw untruncated samples, and write a page to look at and a table to fill in. Answers are never replaced."""
    folder = review_folder(model)
    if folder.exists():
        raise ImpastoError(f"This model already has a review. Fill in {folder / ANSWERS_FILE}, or delete {folder}.")

    keep_snapshot(model.folder)
    asked, c = _draw_conditions(dataset, model.generator.schema, count)
    questions = {f"sample{number:03d}": values for number, values in enumerate(asked)}
    rows = [[name, field, value, ""] for name, values in questions.items() for field, value in values.items()]

    with staged(folder) as partial:
        partial.mkdir()
        np.savez_compressed(partial / CONDITIONS_FILE, c=c)
        REVIEW.write_header(partial, {"questions": questions})
        _draw_pictures(model, questions, c, partial / PICTURES)
        write_csv(partial / ANSWERS_FILE, ["picture", "field", "asked", "matches"], rows)
    return folder


def restore_pictures(model: StoredModel, open_dataset: Callable[[], Dataset]) -> bool:
    """Draw a review's pictures again if any is missing, as in a clone, and return whether any was.

    A review that does not store its condition vectors needs the dataset from which they were drawn.
    """
    folder = review_folder(model)
    if not folder.exists():
        return False
    questions = REVIEW.read_header(folder)["questions"]
    if all((folder / PICTURES / f"{name}.png").exists() for name in questions):
        return False

    if (folder / CONDITIONS_FILE).exists():
        c = np.load(folder / CONDITIONS_FILE)["c"]
    else:
        asked, c = _draw_conditions(open_dataset(), model.generator.schema, len(questions))
        if asked != list(questions.values()):
            raise ImpastoError(f"The pictures of {folder} are missing. Give the dataset that the review began with.")
    _draw_pictures(model, questions, c, folder / PICTURES)
    return True


def _draw_pictures(model: StoredModel, questions: dict[str, dict[str, str]], c: Floats, folder: Path) -> None:
    """Write the sample of each condition vector, of which number i has the seed i, and a page that shows them all."""
    generator = model.generator
    pixels = sample(generator, generator.prior.for_seeds(range(len(c))), torch.from_numpy(c))
    with staged(folder / "index.html") as partial:
        partial.write_text(render_page("review", questions=questions, synthetic=model.card.synthetic), "utf-8")
    for name, picture in zip(questions, pixels, strict=True):
        # The names come from a committed file, and must not lead out of the folder.
        with staged(folder / Path(f"{name}.png").name) as partial:
            Image.fromarray(picture).save(partial)


def _draw_conditions(dataset: Dataset, schema: Schema, count: int) -> tuple[list[dict[str, str]], Floats]:
    """Return the conditions of up to `count` items, in words and as vectors.

    Nobody can judge whether a picture matches UNKNOWN, or a square one an aspect ratio, so the words leave those out.
    """
    table = ConditionTable(dataset, schema)
    rng = np.random.default_rng(0)
    items = np.resize(rng.permutation(len(dataset)), CANDIDATES_PER_PICTURE * count)
    drawn_fields = table.draw_fields(items, rng)

    asked: list[dict[str, str]] = [{} for _ in items]
    for field in schema.select(schema.label_names).fields:
        drawn = drawn_fields[field.name]
        known_rows = np.flatnonzero(drawn.entries != NO_ENTRY)
        if isinstance(field, Number):
            values = NumberColumn(dataset, field).values
            for row in known_rows:
                asked[row][field.name] = field.spell(values[items[row]])
        elif len(known_rows):
            names = table.columns[field.name].names or dataset.texts(field.name)
            for row in known_rows:
                asked[row][field.name] = names[drawn.entries[row]]

    rows = [row for row, values in enumerate(asked) if values][:count]
    if not rows:
        raise ImpastoError("The model has no conditions to review.")
    c = schema.join({field: drawn.vectors[rows] for field, drawn in drawn_fields.items()}, len(rows))
    return [asked[row] for row in rows], c


def read_review(folder: Path) -> list[Question] | None:
    """Return a review's questions with the answers so far, or None if its folder does not exist."""
    if not folder.exists():
        return None
    questions = REVIEW.read_header(folder)["questions"]
    answers = _read_answers(folder / ANSWERS_FILE)
    return [
        Question(picture, field, value, matches=answers.get((picture, name_key(field))))
        for picture, asked in questions.items()
        for field, value in asked.items()
    ]


def _read_answers(path: Path) -> dict[tuple[str, str], bool]:
    """Return the answers that have been given, by picture and field."""
    table = read_table(path, ["picture"])
    table.require("field", "matches")
    columns = [table.strings(name) for name in ("picture", "field", "matches")]

    answers: dict[tuple[str, str], bool] = {}
    for line, *cells in zip(table.lines, *columns, strict=True):
        picture, field, answer = map(name_key, cells)
        if not answer:
            continue
        if answer not in YES + NO:
            raise ImpastoError(f"{table.path}, line {line}: '{answer}' is no answer. Write y or n.")
        matches = answer in YES
        if answers.setdefault((picture, field), matches) != matches:
            raise ImpastoError(f"{table.path}, line {line}: {picture}'s {field} has two answers. Keep one.")
    return answers


def save_answer(folder: Path, question: Question) -> None:
    """Write one answer into the table. All other cells stay, including those of columns that a person has added."""
    path = folder / ANSWERS_FILE
    table = read_table(path, ["picture"])
    headings = list(table.columns)
    columns = [table.strings(heading) for heading in headings]
    rows = [dict(zip(headings, cells, strict=True)) for cells in zip(*columns, strict=True)]

    key = (question.picture, name_key(question.field))
    own_rows = [row for row in rows if (name_key(row["picture"]), name_key(row["field"])) == key]
    if not own_rows:
        own_rows = [{"picture": question.picture, "field": question.field}]
        rows += own_rows
    for row in own_rows:
        row["matches"] = {True: "y", False: "n", None: ""}[question.matches]

    with staged(path) as partial:
        write_csv(partial, headings, ([row.get(heading, "") for heading in headings] for row in rows))


def e_qual(questions: list[Question]) -> Score | None:
    """Return the mean share of its conditions that a picture matches, or None while any question is open."""
    answers_by_picture = defaultdict(list)
    for question in questions:
        if question.matches is None:
            return None
        answers_by_picture[question.picture].append(question.matches)
    shares = [fmean(answers) for answers in answers_by_picture.values()]
    standard_error = pstdev(shares) / math.sqrt(len(shares))
    return Score(fmean(shares), Z_95 * standard_error, {"generated": len(shares)})


def read_e_qual(model: StoredModel) -> Score | None:
    """Return a model's e_qual, if it has a review and every question is answered."""
    folder = review_folder(model)
    questions = read_review(folder)
    if not questions:
        return None
    open_count = sum(question.matches is None for question in questions)
    if open_count:
        log.info(f"{folder / ANSWERS_FILE} has {open_count} open questions, so there is no e_qual yet.")
    return e_qual(questions)
