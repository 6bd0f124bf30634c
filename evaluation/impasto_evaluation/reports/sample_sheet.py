"""Sheets of samples: one row for each frequent value of each field, and one sheet for each cluster."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from PIL import Image

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import AnyField, Floats, Number
from impasto_dataset.images import Pixels
from impasto_dataset.sheets import sheet
from impasto_training.generator import sample
from impasto_training.storage.models import StoredModel

COLUMNS = 5
VALUES_PER_FIELD = 6
VALUES_OF_ONLY_FIELD = 30
NUMBER_STEPS = 5
UNLABELLED_ROWS = 4
UNLABELLED_COLUMNS = 8
CLUSTER_ROWS = 2
CLUSTER_COLUMNS = 9

Row = tuple[str, Pixels]


def sample_sheet(model: StoredModel, dataset: Dataset) -> Image.Image:
    """Draw untruncated samples, with the same seeds for every model."""
    table = ConditionTable(dataset, model.generator.schema)
    rng = np.random.default_rng(0)
    rows = _rows_by_value(model, table, len(dataset), rng)
    if not rows:
        c = table.draw(rng.integers(len(dataset), size=UNLABELLED_ROWS * UNLABELLED_COLUMNS), rng)
        pixels = sample(model.generator, model.generator.prior.for_seeds(range(len(c))), torch.from_numpy(c))
        rows = _wrap("", pixels, UNLABELLED_COLUMNS)

    images_seen = model.card.images_seen
    title = "Samples" if images_seen is None else f"Samples after {images_seen / 1000:g} kimg"
    return sheet(rows, title, model.card.synthetic)


def _rows_by_value(model: StoredModel, table: ConditionTable, item_count: int, rng: np.random.Generator) -> list[Row]:
    """Draw a row for each frequent value.

    A column keeps its seed and takes its other fields from one item, so that a row shows the effect of its own value.
    """
    generator = model.generator
    z = generator.prior.for_seeds(range(COLUMNS))
    column_items = rng.integers(item_count, size=COLUMNS)
    column_parts = {name: drawn.vectors for name, drawn in table.draw_fields(column_items, rng).items()}
    # These pictures are all square, so the aspect ratio gets no rows.
    label_names = generator.schema.label_names
    most_values = VALUES_PER_FIELD if len(label_names) > 1 else VALUES_OF_ONLY_FIELD

    rows = []
    for field in generator.schema.select(label_names).fields:
        for value, vector in islice(_shown_values(model, table, field), most_values):
            c = generator.schema.join(column_parts | {field.name: vector}, COLUMNS)
            rows.append((f"{field.name}: {value}", sample(generator, z, torch.from_numpy(c))))
    return rows


def _shown_values(model: StoredModel, table: ConditionTable, field: AnyField) -> Iterator[tuple[str, Floats]]:
    """Yield a field's values in words and as vectors: the most frequent first, or a number's range in even steps."""
    if isinstance(field, Number):
        spaced = np.geomspace if field.logarithmic else np.linspace
        for quantities in spaced(field.lowest, field.highest, NUMBER_STEPS):
            shown = quantities.round() if field.whole else quantities
            yield ", ".join(f"{quantity:.5g}" for quantity in shown), field.encode(shown)
    else:
        for entry in table.members(field.name):
            value = table.columns[field.name].names[entry]
            yield value, field.encode([value], model.embed)


def cluster_sheets(model: StoredModel, dataset: Dataset) -> Iterator[tuple[str, Image.Image]]:
    """Yield a name and a sheet for each cluster that the model knows, with real pictures above generated ones."""
    generator = model.generator
    table = ConditionTable(dataset, generator.schema)
    rng = np.random.default_rng(0)
    count = CLUSTER_ROWS * CLUSTER_COLUMNS
    cluster_fields = [name for name in dataset.manifest.added if name in table.columns]

    for field in cluster_fields:
        for entry, members in table.members(field).items():
            items = rng.permutation(members)[:count]
            c = table.draw(np.resize(items, count), rng)
            z = generator.prior.for_seeds(rng.integers(2**32, size=count).tolist())
            rows = _wrap("real", dataset.images(items), CLUSTER_COLUMNS)
            rows += _wrap("generated", sample(generator, z, torch.from_numpy(c)), CLUSTER_COLUMNS)
            title = f"{field} {table.columns[field].names[entry]}: {len(members):,} pictures"
            yield f"{field}-{entry:03d}", sheet(rows, title, model.card.synthetic)


def _wrap(label: str, pixels: Pixels, columns: int) -> list[Row]:
    """Break pictures into rows of `columns` that all carry the same label."""
    return [(label, pixels[start : start + columns]) for start in range(0, len(pixels), columns)]
