"""Reading a built dataset."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike
from pydantic import Field

from impasto_core.errors import ImpastoError
from impasto_core.folders import DATASET
from impasto_core.settings import Settings, validate
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Schema
from impasto_dataset.settings import Fit, Resolution
from impasto_dataset.shards import Shards


class TableAccount(Settings):
    """Rows in equal rows used plus rows dropped; `dropped` maps reason to name to rows."""

    rows: int
    used: int
    dropped: dict[str, dict[str, int]]
    unused_columns: list[str]


class Manifest(Settings):
    """manifest.json. `dropped` maps a picture file to the reason, and `sizes` counts the kept ones by their height.

    `added` has the fingerprint of each field in fields/, and `built_fingerprint` is the one before those.
    """

    fingerprint: str
    synthetic: bool
    count: int
    resolution: Resolution
    fit: Fit
    min_support: int
    condition_schema: Schema = Field(alias="schema")
    dropped: dict[str, str]
    other_files: int
    tables: dict[str, TableAccount]
    sizes: dict[int, int] = Field(default_factory=dict)
    added: dict[str, str] = Field(default_factory=dict)
    built_fingerprint: str | None = None


@dataclass(frozen=True)
class Item:
    """`image` is height x width x 3, uint8; `values` has the item's value of each field."""

    id: str
    image: Pixels
    values: dict[str, Any]


class Dataset:
    """A dataset folder. Opening it maps the shards and reads no pixels."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest = validate(Manifest, DATASET.read_header(self.path), str(self.path / DATASET.header))
        self.schema = self.manifest.condition_schema
        self.fingerprint = self.manifest.fingerprint
        self.resolution = self.manifest.resolution
        try:
            self.items: pa.Table = pq.read_table(self.path / "items.parquet")
            for name in self.manifest.added:
                field = pq.read_table(self.path / "fields" / f"{name}.parquet")
                if not field["id"].equals(self.items["id"]):
                    raise ValueError(f"the field {name} is of other pictures")
                for column in field.column_names[1:]:
                    self.items = self.items.append_column(column, field[column])
            self._images = Shards(self.path / "images")
            if not len(self._images) == len(self.items) == self.manifest.count:
                raise ValueError("pictures are missing")
        except (OSError, ValueError, EOFError) as error:
            raise ImpastoError(f"The dataset {self.path} is damaged ({error}). Build it again.") from None
        self._rows = self.items["image_row"].to_numpy()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Item:
        image = self.images([index])[0]
        values = {name: self.items[name][index].as_py() for name in self.schema.names}
        return Item(self.items["id"][index].as_py(), image, values)

    def images(self, indices: ArrayLike) -> Pixels:
        """[N, resolution, resolution, 3]."""
        return self._images.take(self._rows[np.asarray(indices)])

    def texts(self, field: str) -> list[str]:
        """A text field's distinct texts, in the order of its embeddings."""
        return pq.read_table(self.path / "embeddings" / f"{field}.parquet")["text"].to_pylist()

    def embeddings(self, field: str) -> Shards:
        return Shards(self.path / "embeddings" / field)
