"""The schema: ordered fields, and the only code that knows how they lie in a condition vector.

Slot 0 of every field is UNKNOWN. A wildcard is all zeros (Dobler et al. 2022, section 5.2).
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from impasto_core.errors import ImpastoError, suggest
from impasto_core.inputs.names import UNKNOWN, clean_tag, name_key, tidy, weighted
from impasto_core.settings import Settings

Floats = NDArray[np.float32]
Embed = Callable[[list[str]], Floats]
Value = str | Sequence[str] | Mapping[str, float] | None
Conditions = Mapping[str, Value]
WILDCARD = "*"


class Choice(Settings):
    """A field whose slots are named values."""

    name: str
    values: tuple[str, ...]
    rare: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return 1 + len(self.values)

    @cached_property
    def slots(self) -> dict[str, int]:
        return {name_key(value): slot for slot, value in enumerate((UNKNOWN, *self.values))}

    def encode(self, value: str | Sequence[str] | Mapping[str, float], embed: Embed) -> Floats:
        """One value, an even mixture of several, or a weighted mixture; the result sums to one."""
        if isinstance(value, str):
            pairs = self._parse(value)
        else:
            pairs = list(value.items()) if isinstance(value, Mapping) else [(name, 1.0) for name in value]
        vector = np.zeros(self.width)
        for name, weight in pairs:
            if not isinstance(weight, int | float | np.number) or not 0 <= weight < math.inf:
                raise ImpastoError(f"The weight of {self.name} '{name}' is {weight!r}. Give a number from 0 up.")
            vector[self._slot(str(name))] += weight
        if not vector.sum() > 0:
            raise ImpastoError(f"Give {self.name} a value with a weight above 0, or leave it out.")
        return (vector / vector.sum()).astype(np.float32)

    def _slot(self, name: str) -> int:
        key = name_key(name)
        if key in self.slots:
            return self.slots[key]
        if key in map(name_key, self.rare):
            raise ImpastoError(
                f"The {self.name} '{name}' had too few pictures and became {UNKNOWN}. "
                f"Ask for {UNKNOWN}, or build the dataset with a lower min_support and train again."
            )
        hint = " A weight is a number, as in a:70,b:30." if ":" in name else ""
        raise ImpastoError(f"There is no {self.name} '{name}'. {suggest(name, (*self.values, UNKNOWN))}{hint}")

    def _parse(self, text: str) -> list[tuple[str, float]]:
        """Read `a:70,b:30`. A value may itself hold commas or colons; the longest known one wins."""
        pieces = text.split(",")
        pairs: list[tuple[str, float | None]] = []
        while pieces:
            runs = ((end, self._weighted(",".join(pieces[:end]))) for end in range(len(pieces), 0, -1))
            unknown = (1, self._weighted(pieces[0]))
            end, pair = next((run for run in runs if name_key(run[1][0]) in self.slots), unknown)
            if pair[0]:
                pairs.append(pair)
            del pieces[:end]
        if len({weight is None for _, weight in pairs}) > 1:
            raise ImpastoError(f"In {self.name}={text}, give every value a weight, as in a:70,b:30, or none.")
        return [(name, 1.0 if weight is None else weight) for name, weight in pairs]

    def _weighted(self, text: str) -> tuple[str, float | None]:
        return (text.strip(), None) if name_key(text) in self.slots else weighted(text)


class Category(Choice):
    """One value per picture. `rare` lists the values that fell below the minimum support."""

    kind: Literal["category"] = "category"


class Distribution(Choice):
    """A share of every value per picture."""

    kind: Literal["distribution"] = "distribution"


class Text(Settings):
    """Any number of texts per picture, each embedded alone. Tags are short and separated by commas."""

    kind: Literal["text"] = "text"
    name: str
    dimensions: int = Field(ge=1)
    tags: bool = False

    @property
    def width(self) -> int:
        return 1 + self.dimensions

    def encode(self, value: str | Sequence[str] | Mapping[str, float], embed: Embed) -> Floats:
        """The mean embedding of the texts."""
        if isinstance(value, Mapping):
            raise ImpastoError(f"{self.name} takes a text or a list of texts, without weights.")
        if value == UNKNOWN:
            return self.with_unknown(np.zeros((1, self.dimensions), np.float32))[0]
        if isinstance(value, str):
            value = value.split(",") if self.tags else [value]
        texts = [text for text in dict.fromkeys(map(clean_tag if self.tags else tidy, value)) if text]
        if not texts:
            raise ImpastoError(f"Give {self.name} a text, or leave it out.")
        return self.with_unknown(embed(texts).mean(axis=0, keepdims=True))[0]

    @staticmethod
    def with_unknown(embeddings: Floats) -> Floats:
        """[N, dimensions] to [N, width]; a row of zeros stands for a picture without texts."""
        return np.concatenate([~embeddings.any(axis=1, keepdims=True), embeddings], axis=1, dtype=np.float32)


AnyField = Annotated[Category | Distribution | Text, Field(discriminator="kind")]


class Schema(Settings):
    """The fields of a dataset or a model, in the order of the condition vector (section 5.1)."""

    fields: tuple[AnyField, ...] = ()
    text_encoder: str | None = None

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    def field(self, name: str) -> Category | Distribution | Text:
        for field in self.fields:
            if name_key(field.name) == name_key(name):
                return field
        raise ImpastoError(f"There is no field '{name}'. {suggest(name, self.names)}")

    def select(self, names: Iterable[str]) -> "Schema":
        """The schema of some fields, in this schema's order."""
        wanted = {self.field(name).name for name in names}
        fields = tuple(field for field in self.fields if field.name in wanted)
        has_text = any(isinstance(field, Text) for field in fields)
        return Schema(fields=fields, text_encoder=self.text_encoder if has_text else None)

    def parts(self, conditions: Conditions, embed: Embed) -> dict[str, Floats]:
        """The vector of each field that `conditions` gives a value."""
        fields = [self.field(name) for name in conditions]
        for name, value in conditions.items():
            if not (value is None or (isinstance(value, Collection) and all(isinstance(v, str) for v in value))):
                raise ImpastoError(f"{name} takes a string, a list of strings or weights by name, not {value!r}.")
        return {
            field.name: field.encode(value, embed)
            for field, value in zip(fields, conditions.values(), strict=True)
            if value is not None and value != WILDCARD
        }

    def join(self, parts: Mapping[str, Floats], count: int) -> Floats:
        """Parts of shape [width] or [count, width] as [count, self.width]; absent fields are wildcards."""
        c = np.zeros((count, self.width), np.float32)
        for name, view in self.split(c).items():
            view[:] = parts.get(name, 0)
        return c

    def split(self, c: Floats) -> dict[str, Floats]:
        """Views of each field's columns of `c`, [N, self.width]."""
        ends = np.cumsum([field.width for field in self.fields], dtype=int)
        return {f.name: c[:, end - f.width : end] for f, end in zip(self.fields, ends, strict=True)}

    def shared_slots(self, other: "Schema") -> tuple[list[int], list[int]]:
        """The positions, in `other`'s vector and in ours, of the slots that mean the same in both."""
        theirs = {meaning: slot for slot, meaning in enumerate(other._meanings())}
        pairs = [(theirs[meaning], slot) for slot, meaning in enumerate(self._meanings()) if meaning in theirs]
        return [source for source, _ in pairs], [target for _, target in pairs]

    def _meanings(self) -> Iterator[tuple[object, ...]]:
        for field in self.fields:
            yield name_key(field.name), UNKNOWN
            if isinstance(field, Text):
                yield from ((name_key(field.name), self.text_encoder, axis) for axis in range(field.dimensions))
            else:
                yield from ((name_key(field.name), name_key(value)) for value in field.values)

    def mask(self, c: Floats, k: int | None, p: float | NDArray, rng: np.random.Generator) -> Floats:
        """Section 5.2: choose k fields per row (None: all), and zero each with probability p, one or [N, 1]."""
        shape = (len(c), len(self.fields))
        rank = rng.random(shape).argsort(axis=1)
        masked = (rank < (shape[1] if k is None else k)) & (rng.random(shape) < p)
        return c * np.repeat(~masked, [field.width for field in self.fields], axis=1)
