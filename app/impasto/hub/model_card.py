"""The README.md of a shared model, which the Hub shows as its model card, and the sheet of samples on it."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import ModelCardData

from impasto.boards import Board
from impasto.model import Model
from impasto_core.errors import ImpastoError
from impasto_core.markdown import escape, table
from impasto_dataset.fields import AnyField, Choice, Number
from impasto_evaluation.reports.page import summary
from impasto_evaluation.reports.results import Results

README = "README.md"
SAMPLES = "samples.png"
SAMPLE_COLUMNS = 8
SAMPLE_ROWS = 4
MAX_LISTED_VALUES = 40


@dataclass(frozen=True)
class Terms:
    """What others may do: the model's `licence`, by its identifier on the Hub, and the terms `of_data` in words."""

    licence: str | None = None
    of_data: str | None = None


def find_results(fingerprint: str) -> Results | None:
    """Return the evaluation in `metrics/` that measured this very model.

    The shortest name comes first, so that `main.json` wins over an evaluation such as `main-other-data.json`.
    """
    for path in sorted(Path("metrics").glob("*.json"), key=lambda path: (len(path.name), path.name)):
        try:
            results = Results.read(path)
        except ImpastoError:
            continue  # The folder also holds other files, such as the dataset's counts.
        if results.model is not None and results.model.fingerprint == fingerprint:
            return results
    return None


def write_model_card(model: Model, repository: str, results: Results | None, terms: Terms, folder: Path) -> None:
    """Write the card and its sheet of samples into `folder`."""
    _sample_board(model).save(folder / SAMPLES)
    metadata = ModelCardData(
        library_name="impasto",
        license=terms.licence,
        pipeline_tag="unconditional-image-generation",
        tags=["gan", model.card.architecture],
    )
    paragraphs = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {escape(repository)}",
        _introduction(model),
        f"![The first seeds, unselected]({SAMPLES})",
        f"```sh\nimpasto generate {repository} --seeds 0-7 --out pictures\n```",
        "## Conditions",
        *_conditions(model),
        "## Metrics",
        *_metrics(results),
        "## Training data",
        *_data(model, terms),
    ]
    (folder / README).write_text("\n\n".join(paragraphs) + "\n", "utf-8")


def _sample_board(model: Model) -> Board:
    """Show the same seeds under the first values of the first field with named values, or else further seeds."""
    field = next((field for field in model.schema.fields if isinstance(field, Choice) and field.values), None)
    if field is None:
        firsts = range(0, SAMPLE_ROWS * SAMPLE_COLUMNS, SAMPLE_COLUMNS)
        return Board([model.latents(range(first, first + SAMPLE_COLUMNS)) for first in firsts], "The first seeds")
    values = field.values[:SAMPLE_ROWS]
    cells = [model.latents(range(SAMPLE_COLUMNS), {field.name: [value]}) for value in values]
    return Board(cells, f"The first seeds, by {field.name}", rows=values)


def _introduction(model: Model) -> str:
    card = model.card
    sentences = [f"This Impasto model draws pictures of {card.resolution} x {card.resolution} px."]
    if card.images_seen is None:
        sentences.append("It was converted from a StyleGAN2-ADA pickle.")
    else:
        kimg = card.images_seen / 1000
        sentences.append(f"It was trained with the recipe {escape(card.settings.recipe)} for {kimg:g} kimg.")
    if card.warm_starts:
        sentences.append(f"It was {card.describe_warm_starts()}.")
    sentences.append(f"Its fingerprint is `{card.fingerprint}`.")
    return " ".join(sentences)


def _conditions(model: Model) -> list[str]:
    if not model.schema.fields:
        return ["The model takes no conditions."]
    rows = [(field.name, field.kind, _values_of(field, model)) for field in model.schema.fields]
    return ["Give any of these fields as `-c FIELD=VALUE`.", table(["Field", "Kind", "Values"], rows)]


def _values_of(field: AnyField, model: Model) -> str:
    if isinstance(field, Number):
        return f"From {field.spell(field.lowest)} to {field.spell(field.highest)}"
    if isinstance(field, Choice):
        more = len(field.values) - MAX_LISTED_VALUES
        return ", ".join(field.values[:MAX_LISTED_VALUES]) + (f" and {more:,} more" if more > 0 else "")
    tags = model.card.tags.get(field.name, [])[:MAX_LISTED_VALUES]
    return f"Any text, such as {', '.join(tags)}" if tags else "Any text"


def _metrics(results: Results | None) -> list[str]:
    not_searched = "Its samples have not been searched for near copies of the training pictures."
    if results is None:
        return [f"This model has not been evaluated. {not_searched}"]
    sentences = summary(results)
    if "near_copy_rate" not in results.scores:
        sentences.append(not_searched)
    return ["\n".join(f"- {escape(sentence)}" for sentence in sentences), results.table()]


def _data(model: Model, terms: Terms) -> list[str]:
    card = model.card
    paragraphs = []
    if card.synthetic:
        paragraphs.append("The model learnt from synthetic pictures, which Impasto drew itself.")
    if terms.of_data:
        paragraphs.append(escape(terms.of_data))
    elif not card.synthetic:
        paragraphs.append("The author has not stated the terms of the training data.")
    if card.images_seen is None or any(start.reason == "fine-tuning" for start in card.warm_starts):
        paragraphs.append("It derives from another model, whose licence still applies.")
    paragraphs.append("The repository holds no training picture, but a generator can come to reproduce some.")
    return paragraphs
