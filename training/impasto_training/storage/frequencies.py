"""What a model keeps of its dataset's conditions, so that it can draw typical ones without the dataset.

A model is made to be shared, so this must not give away any one picture's text. For each field, `counts.FIELD` says
how many pictures have each row of another array:

| Field | That array |
|---|---|
| Category | `slots.FIELD`, the slots that occur. One-hot vectors would grow with the square of the vocabulary. |
| Text | `examples.FIELD`, the vectors of UNKNOWN and of the frequent tags, and means of groups of the other texts |
| Any other | `examples.FIELD`, the distinct vectors |

`tags.FIELD` has the embeddings of the frequent tags, which spare the text encoder.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from impasto_dataset.conditions import NO_ENTRY, CategoryColumn, ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats, Number, Text
from impasto_dataset.schema import Schema

MAX_TAGS = 2048
MAX_SURVEYED_PICTURES = 100_000
# Nearly every picture may have a text or a number of its own, so fewer pictures are surveyed for those.
MAX_SURVEYED_VALUES = 1024
# An embedding can be turned back into its text, so only the means of at least this many different texts are kept.
MIN_POOLED_TEXTS = 16


@dataclass(frozen=True)
class Frequencies:
    """The `arrays` that are described above, and the names of each field's frequent `tags`."""

    arrays: dict[str, Floats]
    tags: dict[str, list[str]]


def survey(dataset: Dataset, table: ConditionTable, rng: np.random.Generator) -> Frequencies:
    """Count the conditions of a sample of the dataset's pictures."""
    arrays = {}
    tags = {}
    for field in table.schema.fields:
        column = table.columns[field.name]
        surveyed = MAX_SURVEYED_VALUES if isinstance(field, Text | Number) else MAX_SURVEYED_PICTURES
        items = rng.permutation(len(dataset))[:surveyed]
        if isinstance(column, CategoryColumn):
            firsts, counts = _count_distinct(column.slots[items])
            arrays[f"slots.{field.name}"] = column.slots[items[firsts]]
        elif isinstance(field, Text):
            frequent = list(table.members(field.name, dataset.manifest.min_support))[:MAX_TAGS]
            if field.tags:
                tags[field.name] = [column.names[entry] for entry in frequent]
                arrays[f"tags.{field.name}"] = dataset.embeddings(field.name).take(np.array(frequent, np.int64))
            drawn = column.draw(items, rng, "one")
            firsts, counts = _count_distinct(drawn.entries)
            is_public = np.isin(drawn.entries[firsts], [NO_ENTRY, *frequent])
            arrays[f"examples.{field.name}"], counts = pool_texts(drawn.vectors[firsts], counts, is_public)
        else:
            vectors = column.draw(items, rng, "one").vectors
            firsts, counts = _count_distinct(vectors)
            arrays[f"examples.{field.name}"] = vectors[firsts]
        arrays[f"counts.{field.name}"] = counts
    return Frequencies({name: array.astype(np.float32) for name, array in arrays.items()}, tags)


def _count_distinct(rows: NDArray) -> tuple[NDArray, NDArray]:
    """Return the index at which each distinct row first appears, in order, and how often it appears."""
    _, firsts, counts = np.unique(rows, axis=0, return_index=True, return_counts=True)
    order = np.argsort(firsts)
    return firsts[order], counts[order]


def pool_texts(vectors: Floats, counts: NDArray, is_public: NDArray[np.bool_]) -> tuple[Floats, NDArray]:
    """Replace the distinct vectors [N, width] of a text field by means of similar ones, except the public ones.

    Returns the new vectors and their counts. Texts that are too few for one group count as UNKNOWN.
    """
    examples = list(vectors[is_public])
    new_counts = list(counts[is_public])
    private_vectors = vectors[~is_public]
    private_counts = counts[~is_public]
    if len(private_vectors) >= MIN_POOLED_TEXTS:
        for group in _similar_groups(private_vectors, np.arange(len(private_vectors))):
            mean = private_vectors[group].mean(axis=0)
            # Embeddings have unit length, so the generator expects that of the mean too.
            examples.append(mean / np.linalg.norm(mean))
            new_counts.append(private_counts[group].sum())
    elif len(private_vectors):
        examples.append(Text.with_unknown(np.zeros((1, vectors.shape[1] - 1), np.float32))[0])
        new_counts.append(private_counts.sum())
    return np.stack(examples), np.array(new_counts)


def _similar_groups(vectors: Floats, rows: NDArray) -> Iterator[NDArray]:
    """Halve the rows along their first principal axis, again and again, as long as both halves are large enough."""
    if len(rows) < 2 * MIN_POOLED_TEXTS:
        yield rows
        return
    centred = vectors[rows] - vectors[rows].mean(axis=0)
    _, _, axes = np.linalg.svd(centred, full_matrices=False)
    in_order = rows[np.argsort(centred @ axes[0])]
    for half in np.array_split(in_order, 2):
        yield from _similar_groups(vectors, half)


def draw_typical(
    arrays: Mapping[str, Floats], schema: Schema, rng: np.random.Generator, count: int
) -> dict[str, Floats]:
    """Return vectors [count, width] for each field, drawn independently with the dataset's frequencies."""
    drawn = {}
    for field in schema.fields:
        counts = arrays[f"counts.{field.name}"].astype(np.float64)
        rows = rng.choice(len(counts), count, p=counts / counts.sum())
        if f"examples.{field.name}" in arrays:
            drawn[field.name] = arrays[f"examples.{field.name}"][rows]
        else:
            slots = arrays[f"slots.{field.name}"][rows]
            drawn[field.name] = (slots[:, None] == np.arange(field.width)).astype(np.float32)
    return drawn
