"""The schema: ordered fields, and the only code that knows how they lie in a condition vector.

A condition vector is the fields' vectors side by side (Dobler et al. 2022, section 5.1). A field that is all zeros is
a wildcard: any value will do (section 5.2).
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from impasto_core.errors import ImpastoError, suggest
from impasto_core.inputs.names import UNKNOWN, name_key
from impasto_core.settings import Settings
from impasto_dataset.fields import (
    ASPECT,
    KNOWN_NUMBER_SLOT,
    AnyField,
    Choice,
    Embed,
    Floats,
    Number,
    Request,
    Text,
    Value,
)

# A NumPy array or a PyTorch tensor, which this package does not import.
Array = TypeVar("Array", bound=Any)
Conditions = Mapping[str, Value]

WILDCARD = "*"


class Schema(Settings):
    """The fields of a dataset or a model, in the order of the condition vector, and the encoder of their texts."""

    fields: tuple[AnyField, ...] = ()
    text_encoder: str | None = None

    @property
    def names(self) -> list[str]:
        """The names of the fields, in order."""
        return [field.name for field in self.fields]

    @property
    def width(self) -> int:
        """The length of a condition vector."""
        return sum(field.width for field in self.fields)

    @property
    def aspect(self) -> Number | None:
        """The field that holds the pictures' aspect ratios, if there is one."""
        for field in self.fields:
            if isinstance(field, Number) and field.is_aspect:
                return field
        return None

    @property
    def label_names(self) -> list[str]:
        """The names of the fields that describe what pictures show, which are all but the aspect ratio."""
        return [field.name for field in self.fields if field is not self.aspect]

    def field(self, name: str) -> AnyField:
        """Return the field called `name`, whatever its case and separators."""
        for field in self.fields:
            if name_key(field.name) == name_key(name):
                return field
        if name_key(name) == ASPECT:
            raise ImpastoError(
                f"There is no field '{ASPECT}', so all pictures are square. A model learns shapes from pictures that "
                f"are not all square, with dataset.fit: stretch and '{ASPECT}' among its conditions."
            )
        raise ImpastoError(f"There is no field '{name}'. {suggest(name, self.names)}")

    def select(self, names: Iterable[str]) -> "Schema":
        """Return the schema of the named fields, in this schema's order."""
        wanted = {self.field(name).name for name in names}
        fields = tuple(field for field in self.fields if field.name in wanted)
        has_text = any(isinstance(field, Text) for field in fields)
        return Schema(fields=fields, text_encoder=self.text_encoder if has_text else None)

    def parts(self, conditions: Conditions, embed: Embed) -> dict[str, Floats]:
        """Return the vector of each field that `conditions` gives a value, by the field's name."""
        parts = {}
        for name, value in conditions.items():
            field = self.field(name)
            if value is None or (isinstance(value, str) and value == WILDCARD):
                continue
            if isinstance(field, Number):
                parts[field.name] = field.encode(value)
                continue
            # A string passes too, as a collection of one-letter strings.
            if not isinstance(value, Collection) or not all(isinstance(part, str) for part in value):
                raise ImpastoError(f"{name} takes a string, a list of strings or weights by name, not {value!r}.")
            parts[field.name] = field.encode(cast(Request, value), embed)
        return parts

    def join(self, parts: Mapping[str, Floats], count: int) -> Floats:
        """Return `count` condition vectors, [count, width], in which a field without a part is a wildcard.

        A part has the shape [field.width] or [count, field.width].
        """
        c = np.zeros((count, self.width), np.float32)
        for name, columns in self.split(c).items():
            if name in parts:
                columns[:] = parts[name]
        return c

    def split(self, c: Array) -> dict[str, Array]:
        """Return a view of each field's columns of `c`, [N, width], by the field's name."""
        views = {}
        start = 0
        for field in self.fields:
            views[field.name] = c[:, start : start + field.width]
            start += field.width
        return views

    def shared_slots(self, other: "Schema") -> tuple[list[int], list[int]]:
        """Return the slots that mean the same in both schemas: their positions in `other`, and then in this one."""
        other_slots = {meaning: slot for slot, meaning in enumerate(other._meanings(like=other))}
        theirs = []
        ours = []
        for slot, meaning in enumerate(self._meanings(like=other)):
            if meaning in other_slots:
                theirs.append(other_slots[meaning])
                ours.append(slot)
        return theirs, ours

    def _meanings(self, like: "Schema") -> Iterator[tuple[object, ...]]:
        """Yield what each slot stands for, with values spelled as the schema `like` compares them."""
        keys = {name_key(field.name): field.key for field in like.fields if isinstance(field, Choice)}
        for field in self.fields:
            name = name_key(field.name)
            yield name, UNKNOWN
            if isinstance(field, Text):
                for axis in range(field.dimensions):
                    yield name, self.text_encoder, axis
            elif isinstance(field, Number):
                for slot in range(KNOWN_NUMBER_SLOT, field.width):
                    yield name, field.kind, field.logarithmic, slot
            else:
                key = keys.get(name, field.key)
                for value in field.values:
                    yield name, key(value)

    def mask(self, c: Floats, k: int | None, p: float | NDArray, rng: np.random.Generator) -> Floats:
        """Return `c`, [N, width], with random fields turned into wildcards (section 5.2).

        In each row, `k` fields are chosen, or all if it is None. Each is then zeroed with probability `p`, which is
        one number or has the shape [N, 1].
        """
        shape = (len(c), len(self.fields))
        random_rank = rng.random(shape).argsort(axis=1)
        is_chosen = random_rank < (len(self.fields) if k is None else k)
        is_masked = is_chosen & (rng.random(shape) < p)
        widths = [field.width for field in self.fields]
        return c * np.repeat(~is_masked, widths, axis=1)
