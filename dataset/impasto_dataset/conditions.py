"""The condition vectors of a dataset's items, under the dataset's schema or a model's.

An *entry* of a field is one of its values or one of its distinct texts, numbered from 0. UNKNOWN is no entry.
A number has no separate values to name, so each item that has one is an entry by itself.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from impasto_core.errors import ImpastoError
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import UNKNOWN_SLOT, AnyField, Category, Distribution, Floats, Number, Text
from impasto_dataset.schema import Schema

Indices = NDArray[np.int64]
# Whether an item with several texts is given one of them, or the mean of a random subset.
TextDraw = Literal["one", "subset"]

NO_ENTRY = -1


@dataclass(frozen=True)
class Drawn:
    """One field of N items: its `vectors`, [N, width], and each item's leading entry or NO_ENTRY, [N]."""

    vectors: Floats
    entries: Indices


class CategoryColumn:
    """A category's value for every item. `slots`, [items], holds the slot of each, and `names` names the entries."""

    def __init__(self, dataset: Dataset, field: Category) -> None:
        self.names = list(field.values)
        self._width = field.width
        # The raw values are used, so that a model meets another dataset's pictures in its own vocabulary.
        raw_values = dataset.items[f"{field.name}_raw"].to_pylist()
        self.slots = np.array([field.slot_of(values[0]) if values else UNKNOWN_SLOT for values in raw_values])

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw) -> Drawn:
        """Return the items' one-hot vectors. Nothing is random here."""
        slots = self.slots[items]
        vectors = np.zeros((len(slots), self._width), np.float32)
        vectors[np.arange(len(slots)), slots] = 1
        return Drawn(vectors, entries=slots - 1)

    def memberships(self) -> tuple[Indices, Indices]:
        """Return the items that have a value, and the entry of each."""
        items = np.flatnonzero(self.slots != UNKNOWN_SLOT)
        return items, self.slots[items] - 1


class DistributionColumn:
    """A distribution's shares for every item. An item's entry is its largest share, unless there is a tie."""

    def __init__(self, dataset: Dataset, field: Distribution) -> None:
        self.names = list(field.values)
        stored_field = dataset.schema.field(field.name)
        assert isinstance(stored_field, Distribution)
        column = dataset.items[field.name]
        is_known = pc.is_valid(column).to_numpy()
        shares = pc.list_flatten(column).to_numpy().reshape(-1, len(stored_field.values))

        # Row i is the slot of the dataset's value i. The share of a value that `field` lacks goes to UNKNOWN.
        to_slots = np.eye(field.width)[[field.slot_of(value) for value in stored_field.values]]
        self._vectors = np.zeros((len(dataset), field.width), np.float32)
        self._vectors[is_known] = shares @ to_slots
        self._vectors[~is_known, UNKNOWN_SLOT] = 1

        is_largest = self._vectors == self._vectors.max(axis=1, keepdims=True)
        is_tied = is_largest.sum(axis=1) > 1
        self._entries = np.where(is_tied, NO_ENTRY, self._vectors.argmax(axis=1) - 1)

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw) -> Drawn:
        """Return the items' shares. Nothing is random here."""
        return Drawn(self._vectors[items], self._entries[items])

    def memberships(self) -> tuple[Indices, Indices]:
        """Return the items that have one largest share, and the entry of each."""
        items = np.flatnonzero(self._entries != NO_ENTRY)
        return items, self._entries[items]


class NumberColumn:
    """A number field's value for every item. `values` is [items, dimensions], with NaN where an item has none."""

    def __init__(self, dataset: Dataset, field: Number) -> None:
        self.names: list[str] = []
        self.values = _read_numbers(dataset, field)
        self._is_known = ~np.isnan(self.values[:, 0])
        # The scale is that of `field`, so that a year means the same to a model whatever the dataset.
        self._vectors = field.vectors(self.values)

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw) -> Drawn:
        """Return the items' standardised values. Nothing is random here."""
        return Drawn(self._vectors[items], entries=np.where(self._is_known[items], items, NO_ENTRY))

    def memberships(self) -> tuple[Indices, Indices]:
        """Return the items that have a value, which are their own entries."""
        items = np.flatnonzero(self._is_known)
        return items, items


def _read_numbers(dataset: Dataset, field: Number) -> NDArray[np.float64]:
    if field.is_aspect and dataset.schema.aspect is None:
        return np.ones((len(dataset), 1))  # A dataset without the field counts as square.
    stored_field = dataset.schema.field(field.name)
    assert isinstance(stored_field, Number)
    if stored_field.dimensions != field.dimensions:
        raise ImpastoError(
            f"In {dataset.path}, {field.name} has {stored_field.dimensions} numbers for each picture, "
            f"but the model needs {field.dimensions}."
        )
    column = dataset.items[field.name]
    known = column.drop_null() if field.dimensions == 1 else pc.list_flatten(column)
    values = np.full((len(dataset), field.dimensions), np.nan)
    values[pc.is_valid(column).to_numpy()] = known.to_numpy().reshape(-1, field.dimensions)
    return values


class TextColumn:
    """A text field's texts for every item. Tags have `names`; free texts are too many to be named."""

    def __init__(self, dataset: Dataset, field: Text) -> None:
        self.names = dataset.texts(field.name) if field.tags else []
        self._field = field
        self._embeddings = dataset.embeddings(field.name)
        # The entries of all items lie end to end: item i has `_counts[i]` of them, from `_starts[i]` on.
        column = dataset.items[f"{field.name}_rows"]
        self._entries = pc.list_flatten(column).to_numpy().astype(np.int64)
        self._counts = pc.list_value_length(column).to_numpy().astype(np.int64)
        self._starts = np.cumsum(self._counts) - self._counts

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw) -> Drawn:
        """Return one of each item's texts, or the mean of a subset whose size is uniform from one to all."""
        counts = self._counts[items]
        has_texts = counts > 0

        # These have one element for each text of each item: whose it is, and its place among that item's texts.
        owner = np.repeat(np.arange(len(items)), counts)
        place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        entries = self._entries[self._starts[items][owner] + place]

        # Shuffle each item's texts among themselves, and then take its first few.
        shuffled = entries[np.lexsort((rng.random(len(owner)), owner))]
        sizes = np.ones_like(counts)
        if mode == "subset":
            sizes += rng.integers(np.maximum(counts, 1))
        is_taken = place < sizes[owner]

        embeddings = self._embeddings.take(shuffled[is_taken])
        sums = np.add.reduceat(embeddings, np.flatnonzero(place[is_taken] == 0))
        means = np.zeros((len(items), self._field.dimensions), np.float32)
        means[has_texts] = sums / sizes[has_texts, None]

        first_entries = np.full(len(items), NO_ENTRY)
        first_entries[has_texts] = shuffled[place == 0]
        return Drawn(self._field.with_unknown(means), first_entries)

    def memberships(self) -> tuple[Indices, Indices]:
        """Return every pair of an item and one of its entries, as two arrays."""
        items = np.repeat(np.arange(len(self._counts)), self._counts)
        return items, self._entries


Column = CategoryColumn | DistributionColumn | NumberColumn | TextColumn


class ConditionTable:
    """Draws condition vectors for a dataset's items, in the layout of `schema`. `columns` has each field's values."""

    def __init__(self, dataset: Dataset, schema: Schema) -> None:
        self.schema = schema
        self.columns = {field.name: _column(dataset, field, schema.text_encoder) for field in schema.fields}

    def draw_fields(self, items: Indices, rng: np.random.Generator, mode: TextDraw = "one") -> dict[str, Drawn]:
        """Return each field's vectors and entries for `items`, by the field's name."""
        return {name: column.draw(items, rng, mode) for name, column in self.columns.items()}

    def draw(self, items: Indices, rng: np.random.Generator, mode: TextDraw = "one") -> Floats:
        """Return the condition vectors of `items`, [len(items), schema.width]."""
        parts = {name: drawn.vectors for name, drawn in self.draw_fields(items, rng, mode).items()}
        return self.schema.join(parts, len(items))

    def members(self, field: str, min_support: int = 1) -> dict[int, Indices]:
        """Return the items of each named entry that has at least `min_support` of them, the most frequent first."""
        column = self.columns[field]
        if not column.names:
            return {}
        items, entries = column.memberships()
        counts = np.bincount(entries)
        items_by_entry = np.split(items[np.argsort(entries, kind="stable")], np.cumsum(counts)[:-1])
        most_frequent_first = np.argsort(-counts, kind="stable")
        return {int(entry): items_by_entry[entry] for entry in most_frequent_first if counts[entry] >= min_support}


def _column(dataset: Dataset, field: AnyField, text_encoder: str | None) -> Column:
    if isinstance(field, Number) and field.is_aspect:
        return NumberColumn(dataset, field)
    if field.name not in dataset.schema.names or dataset.schema.field(field.name).kind != field.kind:
        raise ImpastoError(f"{dataset.path} has no {field.kind} field '{field.name}', which the model needs.")
    if isinstance(field, Category):
        return CategoryColumn(dataset, field)
    if isinstance(field, Distribution):
        return DistributionColumn(dataset, field)
    if isinstance(field, Number):
        return NumberColumn(dataset, field)
    if dataset.schema.text_encoder != text_encoder:
        raise ImpastoError(
            f"{dataset.path} was embedded with {dataset.schema.text_encoder}, but the model needs {text_encoder}. "
            "Build the dataset with that text encoder."
        )
    return TextColumn(dataset, field)
