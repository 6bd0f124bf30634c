"""Telling whether a dataset only adds to the one on which an earlier run trained, after that one is gone."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from impasto_core.files import staged
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Number, Text
from impasto_dataset.schema import Schema

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Difference:
    """How many pictures and labels one inventory has that another lacks."""

    pictures: int
    labels: int

    def __bool__(self) -> bool:
        return self.pictures > 0 or self.labels > 0

    def __str__(self) -> str:
        counts = {"picture": self.pictures, "label": self.labels}
        return " and ".join(f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items() if n > 0)


@dataclass(frozen=True)
class Inventory:
    """A hash of each training picture's pixels, and one of each pair of a picture and a label that it has."""

    pictures: Hashes
    labels: Hashes

    @classmethod
    def of(cls, dataset: Dataset, schema: Schema) -> Self:
        """Take the inventory of a dataset's pictures, and of their labels in the fields of `schema`."""
        items = dataset.items
        pictures = items["image_digest"].to_pylist()
        labels = []
        for field in schema.fields:
            # The raw values do not change when a value gains the pictures that it needs to have a slot.
            raw_name = f"{field.name}_raw"
            column = items[raw_name if raw_name in items.column_names else field.name]
            # To the networks, a text is another label under another encoder.
            encoder = schema.text_encoder if isinstance(field, Text) else None
            for picture, values in zip(pictures, column.to_pylist(), strict=True):
                if values is None:
                    continue
                # A list of numbers is one label, whereas a list of names may gain further ones.
                own_labels = [values] if isinstance(field, Number) else values
                labels += [f"{picture} {field.name} {encoder} {label}" for label in own_labels]
        return cls(_hashes(pictures), _hashes(labels))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Read what `write` wrote, or return None if the file is missing or damaged."""
        try:
            return cls(**safetensors.numpy.load(path.read_bytes()))
        except (OSError, SafetensorError, TypeError):
            return None

    def write(self, path: Path) -> None:
        """Write the inventory as a safetensors file."""
        with staged(path) as partial:
            partial.write_bytes(safetensors.numpy.save({"pictures": self.pictures, "labels": self.labels}))

    def without(self, other: "Inventory") -> Difference:
        """Count the pictures and labels that this inventory has and `other` lacks."""
        return Difference(
            pictures=len(np.setdiff1d(self.pictures, other.pictures)),
            labels=len(np.setdiff1d(self.labels, other.labels)),
        )


def _hashes(texts: list[str]) -> Hashes:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.unique(np.frombuffer(digests, "<u8"))
