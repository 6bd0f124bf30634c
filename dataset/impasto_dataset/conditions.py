"""The condition vectors of a dataset's items, under the dataset's schema or a model's."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import name_key
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Category, Distribution, Floats, Schema, Text

Indices = NDArray[np.int64]
TextDraw = Literal["one", "subset"]


@dataclass(frozen=True)
class Drawn:
    """One field of some items: `vectors` is [N, width]; `entries` is the leading value or text, or -1."""

    vectors: Floats
    entries: Indices


class CategoryColumn:
    def __init__(self, dataset: Dataset, field: Category) -> None:
        self.names = list(field.values)
        # From the raw values, so that a model meets held-out pictures in its own vocabulary.
        raw = dataset.items[f"{field.name}_raw"].to_pylist()
        self._slots = np.array([field.slots.get(name_key(values[0]), 0) if values else 0 for values in raw])

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw) -> Drawn:
        slots = self._slots[items]
        return Drawn((slots[:, None] == np.arange(1 + len(self.names))).astype(np.float32), slots - 1)

    def memberships(self) -> tuple[Indices, Indices]:
        """Pairs of an item and an entry that it has."""
        return np.flatnonzero(self._slots), self._slots[self._slots > 0] - 1


class DistributionColumn:
    def __init__(self, dataset: Dataset, field: Distribution) -> None:
        self.names = list(field.values)
        own = dataset.schema.field(field.name)
        assert isinstance(own, Distribution)
        slots = [field.slots.get(name_key(value), 0) for value in own.values]
        column = dataset.items[field.name]
        known = pc.is_valid(column).to_numpy()
        self._vectors = np.zeros((len(dataset), field.width), np.float32)
        self._vectors[known] = pc.list_flatten(column).to_numpy().reshape(-1, len(slots)) @ np.eye(field.width)[slots]
        self._vectors[~known, 0] = 1
        is_tied = (self._vectors == self._vectors.max(axis=1, keepdims=True)).sum(axis=1) > 1
        self._leading = np.where(is_tied, -1, self._vectors.argmax(axis=1) - 1)

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw) -> Drawn:
        return Drawn(self._vectors[items], self._leading[items])

    def memberships(self) -> tuple[Indices, Indices]:
        return np.flatnonzero(self._leading >= 0), self._leading[self._leading >= 0]


class TextColumn:
    def __init__(self, dataset: Dataset, field: Text) -> None:
        self.names = dataset.texts(field.name) if field.tags else []
        self._field = field
        self._embeddings = dataset.embeddings(field.name)
        rows = dataset.items[f"{field.name}_rows"]
        self._rows = pc.list_flatten(rows).to_numpy().astype(np.int64)
        self._counts = pc.list_value_length(rows).to_numpy().astype(np.int64)
        self._starts = np.cumsum(self._counts) - self._counts

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw) -> Drawn:
        """One of each item's texts, or the mean of a subset whose size is uniform from one to all."""
        counts = self._counts[items]
        owner = np.repeat(np.arange(len(items)), counts)
        rank = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        shuffled = self._rows[self._starts[items][owner] + rank][np.lexsort((rng.random(len(owner)), owner))]
        sizes = rng.integers(np.maximum(counts, 1)) + 1 if mode == "subset" else np.ones_like(counts)
        chosen = rank < sizes[owner]
        means = np.zeros((len(items), self._field.dimensions), np.float32)
        known = counts > 0
        sums = np.add.reduceat(self._embeddings.take(shuffled[chosen]), np.flatnonzero(rank[chosen] == 0))
        means[known] = sums / sizes[known, None]
        entries = np.full(len(items), -1)
        entries[known] = shuffled[rank == 0]
        return Drawn(self._field.with_unknown(means), entries)

    def memberships(self) -> tuple[Indices, Indices]:
        return np.repeat(np.arange(len(self._counts)), self._counts), self._rows


Column = CategoryColumn | DistributionColumn | TextColumn


class ConditionTable:
    """Draws condition vectors for items. `columns[field].names` names that field's entries."""

    def __init__(self, dataset: Dataset, schema: Schema) -> None:
        self.schema = schema
        self.columns: dict[str, Column] = {}
        for field in schema.fields:
            if field.name not in dataset.schema.names or dataset.schema.field(field.name).kind != field.kind:
                raise ImpastoError(f"{dataset.path} has no {field.kind} field '{field.name}', which the model needs.")
            if isinstance(field, Category):
                self.columns[field.name] = CategoryColumn(dataset, field)
            elif isinstance(field, Distribution):
                self.columns[field.name] = DistributionColumn(dataset, field)
            elif dataset.schema.text_encoder == schema.text_encoder:
                self.columns[field.name] = TextColumn(dataset, field)
            else:
                raise ImpastoError(
                    f"{dataset.path} was embedded with {dataset.schema.text_encoder}, but the model needs "
                    f"{schema.text_encoder}. Build the dataset with that text encoder."
                )

    def draw_fields(self, items: Indices, rng: np.random.Generator, mode: TextDraw = "one") -> dict[str, Drawn]:
        return {name: column.draw(items, rng, mode) for name, column in self.columns.items()}

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw = "one") -> Floats:
        """[len(items), schema.width]."""
        drawn = self.draw_fields(items, rng, mode)
        return self.schema.join({name: field.vectors for name, field in drawn.items()}, len(items))

    def members(self, field: str, min_support: int = 1) -> dict[int, Indices]:
        """The items of each named entry with enough support, the most frequent first."""
        if not self.columns[field].names:
            return {}
        items, entries = self.columns[field].memberships()
        counts = np.bincount(entries)
        groups = np.split(items[np.argsort(entries, kind="stable")], np.cumsum(counts)[:-1])
        return {int(e): groups[e] for e in np.argsort(-counts, kind="stable") if counts[e] >= min_support}
