"""The sample sheet: one row for each frequent value of each field, with the same seeds in every row."""

import numpy as np
import torch
from PIL import Image

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.sheets import sheet
from impasto_training.generator import sample
from impasto_training.store import StoredModel

COLUMNS, VALUES = 5, 6


def sample_sheet(model: StoredModel, dataset: Dataset) -> Image.Image:
    """Untruncated. A column keeps its seed and one item's other fields, so a row shows its own value's effect."""
    generator, rng = model.generator, np.random.default_rng(0)
    table = ConditionTable(dataset, generator.schema)
    others = {name: d.vectors for name, d in table.draw_fields(rng.integers(len(dataset), size=COLUMNS), rng).items()}
    z, rows = generator.prior.for_seeds(range(COLUMNS)), []
    for field in generator.schema.fields:
        for entry in list(table.members(field.name))[:VALUES]:
            value = table.columns[field.name].names[entry]
            c = generator.schema.join(others | {field.name: field.encode([value], model.embed)}, COLUMNS)
            rows.append((f"{field.name}: {value}", sample(generator, z, torch.from_numpy(c))))
    if not rows:
        c = table.draw(rng.integers(len(dataset), size=32), rng)
        pixels = sample(generator, generator.prior.for_seeds(range(len(c))), torch.from_numpy(c))
        rows = [("", row) for row in np.split(pixels, 4)]
    seen = model.card.images_seen
    return sheet(rows, "Samples" if seen is None else f"Samples after {seen / 1000:g} kimg", model.card.synthetic)
