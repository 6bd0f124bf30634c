"""Turning each picture's numbers into a field of the schema and a column of items.parquet."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from impasto_core.errors import ImpastoError
from impasto_dataset.fields import ASPECT, Number

# Squares of larger numbers overflow while their deviation is computed.
MAX_MAGNITUDE = 1e150
# Stretching by less than this share cannot be seen, so such a picture counts as square.
SQUARE_TOLERANCE = 0.02
# Aspect ratios have a fixed scale, on which 3:2 is about 1. Standardised like other numbers, the few oblong pictures
# of a nearly square collection would get huge values.
ASPECT_DEVIATION = 0.4


def encode_numbers(
    name: str, values: Sequence[Sequence[float]], logarithmic: bool = False
) -> tuple[Number, dict[str, pa.Array]]:
    """Return the field for some values, and its column by name.

    `values` has a list for each picture. It is empty if the picture has no value, and all others are equally long.
    The column holds a plain number for each picture if that length is one, and a list otherwise.
    """
    lengths = sorted({len(value) for value in values if len(value)})
    if not lengths:
        raise ImpastoError(f"No picture has a number for {name}. Leave the field out.")
    if len(lengths) > 1:
        raise ImpastoError(f"Some pictures have {lengths[0]} numbers for {name} and others {lengths[-1]}. Even them.")

    known = np.array([value for value in values if len(value)], np.float64)
    is_usable = np.abs(known) < MAX_MAGNITUDE
    if logarithmic:
        is_usable &= known > 0
    if not is_usable.all():
        raise ImpastoError(f"{name} cannot be {known[~is_usable][0]}. Correct that value, or leave it empty.")

    field = Number.fit(name, known, logarithmic)
    if field.dimensions == 1:
        column = pa.array([value[0] if len(value) else None for value in values], pa.float64())
    else:
        column = pa.array([list(value) or None for value in values], pa.list_(pa.float64()))
    return field, {name: column}


def aspect_field(ratios: Sequence[float]) -> Number | None:
    """Return the field for pictures with these ratios of width to height, or None if all of them are square."""
    if np.abs(np.log(ratios)).max() < SQUARE_TOLERANCE:
        return None
    return Number(
        name=ASPECT,
        lowest=(min(ratios),),
        highest=(max(ratios),),
        mean=(0,),
        deviation=(ASPECT_DEVIATION,),
        logarithmic=True,
        is_aspect=True,
    )
