"""Writing a dataset as the zip that StyleGAN2-ADA trains on."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Category, Schema


def export_zip(dataset: Dataset, out: Path, schema: Schema) -> None:
    """Uncompressed PNGs and dataset.json, labelled by the fields of `schema`."""
    if out.exists():
        raise ImpastoError(f"{out} already exists. Delete it, or choose another name.")
    names = [f"{index // 1000:05d}/img{index:08d}.png" for index in range(len(dataset))]
    labels = [*zip(names, _labels(dataset, schema), strict=True)] if schema.fields else None
    with staged(out) as partial, zipfile.ZipFile(partial, "w") as archive:
        for index, name in enumerate(tqdm(names, "Exporting", unit=" pictures", disable=None)):
            file = io.BytesIO()
            Image.fromarray(dataset.images([index])[0]).save(file, "PNG", compress_level=0)
            archive.writestr(zipfile.ZipInfo(name), file.getvalue())
        notes = {"schema": schema.model_dump(), "synthetic": dataset.manifest.synthetic}
        archive.writestr(zipfile.ZipInfo("dataset.json"), json.dumps({"labels": labels, "impasto": notes}))


def _labels(dataset: Dataset, schema: Schema) -> list[Any]:
    """A lone category's slot number, or else the condition vector with one text drawn for each text field."""
    c = ConditionTable(dataset, schema).draw(np.arange(len(dataset)), np.random.default_rng(0))
    if len(schema.fields) == 1 and isinstance(schema.fields[0], Category):
        return c.argmax(axis=1).tolist()
    return c.astype(np.float64).round(6).tolist()
