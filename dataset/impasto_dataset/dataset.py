"""Reading a built dataset."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from impasto_core.errors import ImpastoError
from impasto_core.folders import DATASET
from impasto_core.settings import validate
from impasto_dataset.fields import Text
from impasto_dataset.images import Pixels
from impasto_dataset.manifest import Manifest
from impasto_dataset.shards import EmbeddingShards, ImageShards

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"


@dataclass(frozen=True)
class Item:
    """One picture of a dataset.

    `image` is uint8, [resolution, resolution, 3]. `values` has its value of each field, and `split` names the part of
    the collection that it belongs to, such as "train" or "test".
    """

    id: str
    image: Pixels
    values: dict[str, Any]
    split: str = TRAIN


class Dataset:
    """A dataset folder, as a sequence of items. `items` is an Arrow table with a row for each.

    Opening it maps all of its files into memory, so it goes on giving the same items if the folder is built again or
    deleted meanwhile. Pixels are read only when they are asked for.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        header = DATASET.read_header(self.path)
        self.manifest = validate(Manifest, header, str(self.path / DATASET.header))
        self.schema = self.manifest.condition_schema
        self.fingerprint = self.manifest.fingerprint
        self.resolution = self.manifest.resolution

        text_fields = [field.name for field in self.schema.fields if isinstance(field, Text)]
        embeddings = self.path / "embeddings"
        with self._noticing_damage():
            self.items: pa.Table = self._read_items()
            self._image_rows = self.items["image_row"].to_numpy()
            self._images = self._open_images()
            self._embeddings = {name: EmbeddingShards(embeddings / name) for name in text_fields}
            self._text_files = {name: _open_parquet(embeddings / f"{name}.parquet") for name in text_fields}
            for name in text_fields:
                if len(self._embeddings[name]) != self._text_files[name].metadata.num_rows:
                    raise ValueError(f"embeddings of {name} are missing")
        if DATASET.read_header(self.path) != header:
            raise ImpastoError(f"The dataset {self.path} was built again while it was being opened. Try again.")

    def __len__(self) -> int:
        return len(self._image_rows)

    def __repr__(self) -> str:
        fields = ", ".join(self.schema.names) or "no fields"
        return f"<Dataset {self.path}: {len(self):,} pictures at {self.resolution} px, with {fields}>"

    def _repr_png_(self) -> bytes | None:
        """A notebook shows the contact sheet that was built with the dataset."""
        contact_sheet = self.path / "contact-sheet.png"
        return contact_sheet.read_bytes() if contact_sheet.exists() else None

    def __getitem__(self, index: int) -> Item:
        return Item(
            image=self.images([index])[0],
            id=self.items["id"][index].as_py(),
            values={name: self.items[name][index].as_py() for name in self.schema.names},
            split=self.splits[index],
        )

    @cached_property
    def splits(self) -> NDArray[np.object_]:
        """The name of each item's split, [len(self)]. In a collection without splits, every item is in "train"."""
        if "split" not in self.items.column_names or "split" in self.schema.names:
            return np.full(len(self), TRAIN, object)
        return self.items["split"].to_numpy()

    def training_part(self) -> Self:
        """Return the items that a model may learn from, as a dataset with the same schema and fingerprint."""
        return self._part(TRAIN)

    def held_out_part(self) -> Self | None:
        """Return the test split as a dataset, or else the validation split, or None if there is neither."""
        for split in (TEST, VALIDATION):
            if split in self.splits:
                return self._part(split)
        return None

    def _part(self, split: str) -> Self:
        is_member = self.splits == split
        if is_member.all():
            return self
        if not is_member.any():
            raise ImpastoError(f"{self.path} has no pictures in its {split} split. Lower dataset.holdout.")
        return self.select(is_member)

    def select(self, is_member: NDArray[np.bool_]) -> Self:
        """Return the items at which `is_member` is true, as a dataset with the same schema and fingerprint."""
        part = copy.copy(self)
        part.items = self.items.filter(is_member)
        part.splits = self.splits[is_member]
        part._image_rows = self._image_rows[is_member]
        return part

    def images(self, indices: ArrayLike) -> Pixels:
        """Return the pictures of some items as uint8, [N, resolution, resolution, 3]."""
        return self._images.take(self._image_rows[np.asarray(indices)])

    def texts(self, field: str) -> list[str]:
        """Return a text field's distinct texts, in the order of its embeddings."""
        with self._noticing_damage():
            return self._text_files[field].read()["text"].to_pylist()

    def embeddings(self, field: str) -> EmbeddingShards:
        """Return a text field's embeddings, which have a row for each of its distinct texts."""
        return self._embeddings[field]

    def _read_items(self) -> pa.Table:
        """Read items.parquet, and append the columns of the fields that later stages added."""
        items = _open_parquet(self.path / "items.parquet").read()
        for name in self.manifest.added:
            added = _open_parquet(self.path / "fields" / f"{name}.parquet").read()
            if not added["id"].equals(items["id"]):
                raise ValueError(f"the field {name} is of other pictures")
            for column in added.drop_columns("id").column_names:
                items = items.append_column(column, added[column])
        return items

    def _open_images(self) -> ImageShards:
        digests_by_row = self.items["image_digest"].take(np.argsort(self._image_rows))
        images = ImageShards(self.path / "images", digests_by_row.to_pylist())
        if len(images) != self.manifest.count:
            raise ValueError("pictures are missing")
        return images

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except ImpastoError:
            raise
        except (OSError, ValueError, EOFError) as error:
            raise ImpastoError(f"The dataset {self.path} is damaged ({error}). Build it again.") from None


def _open_parquet(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, memory_map=True, page_checksum_verification=True)


def write_parquet(table: pa.Table, path: Path) -> None:
    """Write one of a dataset's tables, with the checksums by which `Dataset` notices damage."""
    pq.write_table(table, path, write_page_checksum=True)
