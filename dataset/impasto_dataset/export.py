"""Writing a dataset as the zip that StyleGAN2-ADA trains on."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from impasto_core.outputs import OutputKind
from impasto_dataset.conditions import CategoryColumn, ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema

ZIP = OutputKind("zip")
PICTURES_PER_FOLDER = 1000


def export_zip(dataset: Dataset, out: Path, schema: Schema) -> None:
    """Write a new zip of uncompressed PNGs, with a dataset.json that labels them by the fields of `schema`."""
    ZIP.check(out)
    names = [f"{index // PICTURES_PER_FOLDER:05d}/img{index:08d}.png" for index in range(len(dataset))]
    labels = list(zip(names, _labels(dataset, schema), strict=True)) if schema.fields else None
    notes = {"schema": schema.model_dump(), "synthetic": dataset.manifest.synthetic}

    # A ZipInfo has no date of its own, so the same dataset always gives the same bytes.
    with ZIP.write(out) as partial, zipfile.ZipFile(partial, "w") as archive:
        for index, name in enumerate(tqdm(names, "Exporting", unit=" pictures", disable=None)):
            png = io.BytesIO()
            Image.fromarray(dataset[index].image).save(png, "PNG", compress_level=0)
            archive.writestr(zipfile.ZipInfo(name), png.getvalue())
        archive.writestr(zipfile.ZipInfo("dataset.json"), json.dumps({"labels": labels, "impasto": notes}))


def _labels(dataset: Dataset, schema: Schema) -> list[Any]:
    """Return a lone category's slot numbers, or else the condition vectors, with one text drawn for each text field."""
    table = ConditionTable(dataset, schema)
    first, *others = table.columns.values()
    if isinstance(first, CategoryColumn) and not others:
        return first.slots.tolist()
    c = table.draw(np.arange(len(dataset)), np.random.default_rng(0))
    return c.astype(np.float64).round(6).tolist()
