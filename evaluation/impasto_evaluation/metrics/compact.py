"""Conditions in a form whose size does not grow with the number of a field's values.

One-hot vectors of 5,000 classes would make FJD decompose a matrix of 5,000 by 5,000. A wide field's values get fixed
random codes instead. The codes are nearly orthogonal and of nearly unit length, as one-hot vectors exactly are.
"""

import math

import numpy as np

from impasto_dataset.conditions import CategoryColumn, ConditionTable, Drawn, Indices
from impasto_dataset.fields import Choice, Floats

# The art paper's widest category, the painter, is narrower than this, so its FJD is exact.
MAX_CHOICE_WIDTH = 512


def draw_compact(table: ConditionTable, items: Indices, rng: np.random.Generator) -> dict[str, Drawn]:
    """Draw each field of `items` as `table.draw_fields` does, but with codes for the values of a wide field."""
    drawn_fields = {}
    for field in table.schema.fields:
        column = table.columns[field.name]
        if not isinstance(field, Choice) or field.width <= MAX_CHOICE_WIDTH:
            drawn_fields[field.name] = column.draw(items, rng, "one")
        elif isinstance(column, CategoryColumn):
            slots = column.slots[items]
            drawn_fields[field.name] = Drawn(_codes(field.width)[slots], entries=slots - 1)
        else:
            shares = column.draw(items, rng, "one")
            drawn_fields[field.name] = Drawn(shares.vectors @ _codes(field.width), shares.entries)
    return drawn_fields


def side_by_side(drawn_fields: dict[str, Drawn]) -> Floats:
    """Return the fields' vectors as one matrix, which is FJD's embedding h(y) of the conditions."""
    return np.hstack([drawn.vectors for drawn in drawn_fields.values()])


def _codes(count: int) -> Floats:
    """Return the code of each slot, [count, MAX_CHOICE_WIDTH]. NumPy guarantees that this stream never changes."""
    codes = np.random.RandomState(0).standard_normal((count, MAX_CHOICE_WIDTH))
    return (codes / math.sqrt(MAX_CHOICE_WIDTH)).astype(np.float32)
