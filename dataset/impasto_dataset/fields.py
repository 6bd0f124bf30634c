"""The kinds of field, and how each turns a value into its vector.

Slot 0 of every field means UNKNOWN: the picture has no value. schema.py joins the fields' vectors into a condition.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from impasto_core.errors import ImpastoError, suggest
from impasto_core.inputs.names import UNKNOWN, clean_tag, name_key, tidy, value_key, weighted, without_accents
from impasto_core.inputs.numbers import parse_number
from impasto_core.settings import Settings

Floats = NDArray[np.float32]
# A function from N texts to their embeddings, [N, dimensions].
Embed = Callable[[list[str]], Floats]
# What a user may ask of one field: a text, several texts, or weights by name.
Request = str | Sequence[str] | Mapping[str, float]
# A number field also takes its number, or its numbers, as they are.
Value = Request | float | Sequence[float] | None

ASPECT = "aspect"
UNKNOWN_SLOT = 0
KNOWN_NUMBER_SLOT = 1
FIRST_NUMBER_SLOT = 2


class Choice(Settings):
    """A field whose slots are named values, after the slot for UNKNOWN.

    `rare` lists the values that had too few pictures and became UNKNOWN. `strict` says that the values were told
    apart by `value_key`. Without it they were told apart by `name_key`, and so answer to more spellings.
    """

    name: str
    values: tuple[str, ...]
    rare: tuple[str, ...] = ()
    # A default is not written out, because the fingerprints of stored models cover their schemas as stored.
    strict: bool = Field(default=False, exclude_if=lambda strict: not strict)

    def __eq__(self, other: object) -> bool:
        """Fields with the same slots are equal, whichever spellings they answer to, so weights fit both."""
        if not isinstance(other, Choice):
            return NotImplemented
        return self.model_dump(exclude={"strict"}) == other.model_dump(exclude={"strict"})

    def __hash__(self) -> int:
        return hash((self.name, self.values))

    @property
    def width(self) -> int:
        """The number of slots that the field takes in a condition vector."""
        return 1 + len(self.values)

    def key(self, value: str) -> str:
        """Return what all spellings of one value of this field have in common."""
        return value_key(value) if self.strict else name_key(value)

    @cached_property
    def slots(self) -> dict[str, int]:
        """The slot of each value, UNKNOWN included, by its `key`."""
        return {self.key(value): slot for slot, value in enumerate((UNKNOWN, *self.values))}

    def slot_of(self, value: str) -> int:
        """Return the slot of a picture's label, which is UNKNOWN's if the field has no such value."""
        return self.slots.get(self.key(value), UNKNOWN_SLOT)

    def encode(self, value: Request, embed: Embed) -> Floats:
        """Return the vector, [width], of one value, an even mixture or a weighted mixture. It sums to one."""
        if isinstance(value, str):
            mixture = self._parse_mixture(value)
        elif isinstance(value, Mapping):
            mixture = list(value.items())
        else:
            mixture = [(name, 1.0) for name in value]

        vector = np.zeros(self.width)
        for name, weight in mixture:
            if not isinstance(weight, int | float | np.number) or not 0 <= weight < math.inf:
                raise ImpastoError(f"The weight of {self.name} '{name}' is {weight!r}. Give a number from 0 up.")
            slot = self._find(str(name))
            if slot is None:
                raise self._no_such_value(str(name))
            vector[slot] += weight
        if not vector.sum() > 0:
            raise ImpastoError(f"Give {self.name} a value with a weight above 0, or leave it out.")
        return (vector / vector.sum()).astype(np.float32)

    @cached_property
    def _plain_spellings(self) -> dict[str, list[str]]:
        """The values, rare ones included, that each key stands for once accents and case are taken away."""
        spellings: dict[str, list[str]] = {}
        for value in (*self.values, *self.rare):
            spellings.setdefault(self.key(without_accents(value)).lower(), []).append(value)
        return spellings

    def _find(self, typed: str) -> int | None:
        """Return the slot that a user means. Accents may be left off, as long as only one value could be meant."""
        key = self.key(typed)
        if key not in self.slots and key.isascii():
            candidates = self._plain_spellings.get(key.lower(), [])
            if len(candidates) == 1:
                key = self.key(candidates[0])
        return self.slots.get(key)

    def _no_such_value(self, name: str) -> ImpastoError:
        if self.key(name) in map(self.key, self.rare):
            return ImpastoError(
                f"The {self.name} '{name}' had too few pictures and became {UNKNOWN}. "
                f"Ask for {UNKNOWN}, or build the dataset with a lower min_support and train again."
            )
        hint = " A weight is a number, as in a:70,b:30." if ":" in name else ""
        return ImpastoError(f"There is no {self.name} '{name}'. {suggest(name, (*self.values, UNKNOWN))}{hint}")

    def _parse_mixture(self, text: str) -> list[tuple[str, float]]:
        """Read `a:70,b:30` or `a,b` as pairs of a name and a weight."""
        pieces = text.split(",")
        terms = []
        while pieces:
            length = self._leading_term_length(pieces)
            name, weight = self._split_weight(",".join(pieces[:length]))
            if name:
                terms.append((name, weight))
            pieces = pieces[length:]

        has_weight = {weight is not None for _, weight in terms}
        if len(has_weight) > 1:
            raise ImpastoError(f"In {self.name}={text}, give every value a weight, as in a:70,b:30, or none.")
        return [(name, 1.0 if weight is None else weight) for name, weight in terms]

    def _leading_term_length(self, pieces: list[str]) -> int:
        """Return how many pieces the first term spans. A value may hold commas, so the longest known one wins."""
        for length in range(len(pieces), 1, -1):
            name, _ = self._split_weight(",".join(pieces[:length]))
            if self._find(name) is not None:
                return length
        return 1

    def _split_weight(self, term: str) -> tuple[str, float | None]:
        # A value may look as if it had a weight, as the aspect ratio 4:3 does.
        if self._find(term) is not None:
            return term.strip(), None
        return weighted(term)


class Category(Choice):
    """A field with one value for each picture, such as its painter."""

    kind: Literal["category"] = "category"


class Distribution(Choice):
    """A field with a share of every value for each picture, such as the emotions that its annotators chose."""

    kind: Literal["distribution"] = "distribution"


class Text(Settings):
    """A field with any number of texts for each picture, each embedded alone.

    With `tags`, the texts are short keywords, which a user separates by commas.
    """

    kind: Literal["text"] = "text"
    name: str
    dimensions: int = Field(ge=1)
    tags: bool = False

    @property
    def width(self) -> int:
        """The number of slots that the field takes in a condition vector."""
        return 1 + self.dimensions

    def encode(self, value: Request, embed: Embed) -> Floats:
        """Return the vector, [width], of one text or several: the mean of their embeddings."""
        if isinstance(value, Mapping):
            raise ImpastoError(f"{self.name} takes a text or a list of texts, without weights.")
        if value == UNKNOWN:
            return self.with_unknown(np.zeros((1, self.dimensions), np.float32))[0]
        if isinstance(value, str):
            value = value.split(",") if self.tags else [value]

        clean = clean_tag if self.tags else tidy
        texts = [text for text in dict.fromkeys(map(clean, value)) if text]
        if not texts:
            raise ImpastoError(f"Give {self.name} a text, or leave it out.")
        mean = embed(texts).mean(axis=0, keepdims=True)
        return self.with_unknown(mean)[0]

    @staticmethod
    def with_unknown(embeddings: Floats) -> Floats:
        """Put the slot for UNKNOWN before embeddings [N, dimensions]. A row of zeros is a picture without texts."""
        is_unknown = ~embeddings.any(axis=1, keepdims=True)
        return np.concatenate([is_unknown, embeddings], axis=1, dtype=np.float32)


class Number(Settings):
    """A field with a quantity for each picture, such as its year, or with a fixed number of them.

    Its vector is the slot for UNKNOWN, a slot that is 1 for every known value, and then the standardised quantities.
    Without the second slot, an average value would be all zeros, which is a wildcard. The vector is linear in the
    value, so blending the vectors of 1880 and 1900 asks for 1890.

    Each tuple has an element for each quantity. `lowest` and `highest` are the extremes of the dataset. `mean` and
    `deviation` standardise the quantities, or their logarithms if the field is `logarithmic`. `whole` says that the
    dataset had whole numbers only. `is_aspect` marks the field that holds each picture's own width over its height,
    by which generated pictures get their shape back. It also takes ratios such as `3:2`.
    """

    kind: Literal["number"] = "number"
    name: str
    lowest: tuple[float, ...] = Field(min_length=1)
    highest: tuple[float, ...]
    mean: tuple[float, ...]
    deviation: tuple[Annotated[float, Field(gt=0)], ...]
    whole: bool = False
    logarithmic: bool = False
    is_aspect: bool = False

    @classmethod
    def fit(cls, name: str, known: NDArray[np.float64], logarithmic: bool = False) -> Self:
        """Return the field for a dataset whose pictures with a value have the values `known`, [N, dimensions]."""
        scaled = np.log(known) if logarithmic else known
        is_constant = known.min(axis=0) == known.max(axis=0)
        return cls(
            name=name,
            lowest=known.min(axis=0).tolist(),
            highest=known.max(axis=0).tolist(),
            mean=scaled.mean(axis=0).tolist(),
            deviation=np.where(is_constant, 1.0, scaled.std(axis=0)).tolist(),
            whole=bool((known == known.round()).all()),
            logarithmic=logarithmic,
        )

    @property
    def dimensions(self) -> int:
        """The number of quantities in one value."""
        return len(self.lowest)

    @property
    def width(self) -> int:
        """The number of slots that the field takes in a condition vector."""
        return FIRST_NUMBER_SLOT + self.dimensions

    def encode(self, value: Value, embed: Embed | None = None) -> Floats:
        """Return the vector, [width], of a number, a list of numbers, or a text such as `1890` or `0.5,-2`.

        A value may lie outside the dataset's range by as much as that range is long. Any further is taken for a slip.
        """
        if isinstance(value, str) and name_key(value) == name_key(UNKNOWN):
            return self.vectors(np.full((1, self.dimensions), np.nan))[0]
        quantities = self._read(value)
        if self.logarithmic and (quantities <= 0).any():
            raise ImpastoError(f"{self.name} must be above 0, not {value}.")

        lowest = self._standardise(self.lowest)
        highest = self._standardise(self.highest)
        reach = highest - lowest + 1e-6
        asked = self._standardise(quantities)
        if (asked < lowest - reach).any() or (asked > highest + reach).any():
            raise ImpastoError(
                f"{self.name}={self.spell(quantities)} is far outside what the model has seen. "
                f"Give a value from {self.spell(self.lowest)} to {self.spell(self.highest)}."
            )
        return self.vectors(quantities[None])[0]

    def vectors(self, values: NDArray[np.float64]) -> Floats:
        """Return the vectors, [N, width], of values [N, dimensions]. A row with NaN is a picture without a value."""
        is_known = ~np.isnan(values).any(axis=1)
        vectors = np.zeros((len(values), self.width), np.float32)
        vectors[:, UNKNOWN_SLOT] = ~is_known
        vectors[:, KNOWN_NUMBER_SLOT] = is_known
        vectors[is_known, FIRST_NUMBER_SLOT:] = self._standardise(values[is_known])
        return vectors

    def decode(self, vectors: Floats) -> NDArray[np.float64]:
        """Return the values, [..., dimensions], of vectors [..., width]. A wildcard and UNKNOWN give NaN."""
        weight = vectors[..., KNOWN_NUMBER_SLOT, None].astype(np.float64)
        # In a blend with a wildcard or UNKNOWN, both the quantities and their weight are scaled down.
        standardised = vectors[..., FIRST_NUMBER_SLOT:] / np.where(weight > 0, weight, np.nan)
        scaled = standardised * self.deviation + self.mean
        return np.exp(scaled) if self.logarithmic else scaled

    def spell(self, quantities: Iterable[float]) -> str:
        """Return one value as a user would type it."""
        return ",".join(f"{quantity:.7g}" for quantity in quantities)

    def _standardise(self, values: ArrayLike) -> NDArray[np.float64]:
        scaled = np.log(values) if self.logarithmic else np.asarray(values)
        return (scaled - self.mean) / self.deviation

    def _read(self, value: object) -> NDArray[np.float64]:
        """Return the quantities, [dimensions], that a request holds."""
        if self.is_aspect:
            return np.array([parse_aspect(value)])
        parts: list[object] = [value]
        if isinstance(value, str) and self.dimensions > 1:
            # With semicolons between the numbers, their commas are decimal commas.
            separator = ";" if ";" in value else r"[,\s]+"
            parts = [*re.split(separator, value.strip("[]() "))]
        elif isinstance(value, list | tuple | np.ndarray):
            parts = [*np.ravel(np.array(value, object))]

        quantities = np.array([_as_number(part) for part in parts])
        if len(quantities) != self.dimensions or not np.isfinite(quantities).all():
            wanted = "a number" if self.dimensions == 1 else f"{self.dimensions} numbers"
            raise ImpastoError(f"{self.name} takes {wanted}, such as {self.spell(self.highest)}, not {value!r}.")
        return quantities


def parse_aspect(value: object) -> float:
    """Return the width over the height that a number, or a text such as `3:2`, `3/2` or `1.5`, stands for."""
    parts: list[object] = [*re.split("[:/x×]", value.lower())] if isinstance(value, str) else [value]
    sides = [_as_number(part) for part in parts]
    if len(sides) == 1:
        sides.append(1)
    if len(sides) != 2 or not all(0 < side < math.inf for side in sides):
        raise ImpastoError(f"{value!r} is no aspect ratio. Give the width to the height, as in 3:2 or 1.5.")
    width, height = sides
    return width / height


def _as_number(part: object) -> float:
    """Return the number that `part` is or spells, or else NaN."""
    if isinstance(part, str):
        number = parse_number(part.strip(), ".")
        return math.nan if number is None else float(number)
    if isinstance(part, int | float | np.integer | np.floating) and not isinstance(part, bool):
        return float(part)
    return math.nan


AnyField = Annotated[Category | Distribution | Number | Text, Field(discriminator="kind")]
