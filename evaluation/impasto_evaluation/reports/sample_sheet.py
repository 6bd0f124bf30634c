"""The sample sheet: one row for each frequent value of each field, with the same seeds in every row."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.sheets import sheet
from impasto_training.generator import sample
from impasto_training.storage.models import StoredModel

COLUMNS, VALUES, VALUES_OF_ONLY_FIELD = 5, 6, 30
CLUSTER_COLUMNS = 9


def sample_sheet(model: StoredModel, dataset: Dataset) -> Image.Image:
    """Untruncated. A column keeps its seed and one item's other fields, so a row shows its own value's effect."""
    generator, rng = model.generator, np.random.default_rng(0)
    table = ConditionTable(dataset, generator.schema)
    others = {name: d.vectors for name, d in table.draw_fields(rng.integers(len(dataset), size=COLUMNS), rng).items()}
    z, rows = generator.prior.for_seeds(range(COLUMNS)), []
    for field in generator.schema.fields:
        for entry in list(table.members(field.name))[: VALUES if len(others) > 1 else VALUES_OF_ONLY_FIELD]:
            value = table.columns[field.name].names[entry]
            c = generator.schema.join(others | {field.name: field.encode([value], model.embed)}, COLUMNS)
            rows.append((f"{field.name}: {value}", sample(generator, z, torch.from_numpy(c))))
    if not rows:
        c = table.draw(rng.integers(len(dataset), size=32), rng)
        pixels = sample(generator, generator.prior.for_seeds(range(len(c))), torch.from_numpy(c))
        rows = [("", row) for row in np.split(pixels, 4)]
    seen = model.card.images_seen
    return sheet(rows, "Samples" if seen is None else f"Samples after {seen / 1000:g} kimg", model.card.synthetic)


def cluster_sheets(model: StoredModel, dataset: Dataset) -> Iterator[tuple[str, Image.Image]]:
    """For each cluster that the model knows, by name: real pictures above generated ones."""
    generator, rng = model.generator, np.random.default_rng(0)
    table = ConditionTable(dataset, generator.schema)
    for field in (name for name in dataset.manifest.added if name in table.columns):
        for entry, members in table.members(field).items():
            items, name = rng.permutation(members)[: 2 * CLUSTER_COLUMNS], table.columns[field].names[entry]
            c = torch.from_numpy(table.draw(np.resize(items, 2 * CLUSTER_COLUMNS), rng))
            fake = sample(generator, generator.prior.for_seeds(rng.integers(2**32, size=len(c)).tolist()), c)
            sides = {"real": dataset.images(items), "generated": fake}
            rows = [
                (label, row)
                for label, pixels in sides.items()
                for row in np.split(pixels, [CLUSTER_COLUMNS])
                if len(row)
            ]
            yield (
                f"{field}-{entry:03d}",
                sheet(rows, f"{field} {name}: {len(members):,} pictures", model.card.synthetic),
            )
