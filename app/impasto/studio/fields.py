"""A model's fields and their values, as the page's controls need them."""

from collections.abc import Iterable

import numpy as np

from impasto.model import Model
from impasto.studio.pictures.steps import VARIATIONS, Conditions
from impasto.studio.workspace import Json
from impasto_core.inputs.names import UNKNOWN
from impasto_dataset.fields import AnyField, Choice, Number, Text
from impasto_dataset.schema import WILDCARD

COMMON_SHAPES = ((9, 16), (2, 3), (3, 4), (1, 1), (4, 3), (3, 2), (16, 9))


def describe_field(model: Model, field: AnyField) -> Json:
    """Return a field's `name`, its `kind`, and the `values` that the page offers for it.

    A number field also has `sliders`, with the range and the step for each of its quantities, and
    `shortcuts`, which are values with names.
    """
    if isinstance(field, Text):
        kind = "tags" if field.tags else "text"
        return {"name": field.name, "kind": kind, "values": model.card.tags.get(field.name, [])}
    if isinstance(field, Number):
        ranges = zip(field.lowest, field.highest, strict=True)
        sliders = [_slider(lowest, highest, field.whole) for lowest, highest in ranges]
        return {
            "name": field.name,
            "kind": field.kind,
            "values": _spread_values(field, sliders),
            "sliders": sliders,
            "shortcuts": _common_shapes(field) if field == model.schema.aspect else [],
        }
    return {"name": field.name, "kind": field.kind, "values": field.values}


def _common_shapes(field: Number) -> list[Json]:
    """Return the usual aspect ratios that lie within, or within a tenth of, those that the model has seen."""
    return [
        {"name": f"{width}:{height}", "value": round(width / height, 4)}
        for width, height in COMMON_SHAPES
        if field.lowest[0] / 1.1 <= width / height <= field.highest[0] * 1.1
    ]


def _slider(lowest: float, highest: float, is_whole: bool) -> Json:
    """Return a slider over a range, with round ends and a round step that gives it 100 to 1,000 positions."""
    length = highest - lowest or abs(highest) or 1
    decimals = 2 - int(np.floor(np.log10(length)))
    if is_whole:
        decimals = min(decimals, 0)
    return {
        "min": round(lowest, decimals),
        "max": round(highest, decimals),
        "step": 10.0**-decimals,
        "decimals": max(decimals, 0),
    }


def _spread_values(field: Number, sliders: list[Json]) -> list[float | list[float]]:
    """Return up to eight different values that lie evenly from a number field's lowest to its highest."""
    spread = np.geomspace if field.logarithmic else np.linspace
    values = []
    for quantities in spread(field.lowest, field.highest, VARIATIONS).tolist():
        pairs = zip(quantities, sliders, strict=True)
        value = _number_value(round(quantity, slider["decimals"]) for quantity, slider in pairs)
        if value not in values:
            values.append(value)
    return values


def _number_value(quantities: Iterable[float]) -> float | list[float]:
    """Return a number field's value: a number, or a list if it has several, without float32's stray digits."""
    numbers = [float(f"{quantity:.7g}") for quantity in quantities]
    return numbers[0] if len(numbers) == 1 else numbers


def as_controls(model: Model, conditions: Conditions) -> Json:
    """Return conditions, however they were spelt, as the page's controls hold them."""
    controls: Json = {}
    for name, value in conditions.items():
        field = model.schema.field(name)
        if value is None or value == WILDCARD:
            continue
        if isinstance(field, Choice):
            vector = model.space.encode_fields({name: value})[field.name]
            weights = zip((UNKNOWN, *field.values), (vector / vector.max()).tolist(), strict=True)
            controls[field.name] = {choice: round(weight, 6) for choice, weight in weights if weight > 0}
        elif isinstance(field, Number):
            quantities = field.decode(field.encode(value))
            controls[field.name] = UNKNOWN if np.isnan(quantities).any() else _number_value(quantities)
        elif isinstance(value, list):
            controls[field.name] = ", ".join(map(str, value))
        else:
            controls[field.name] = value
    return controls
