"""The schema: ordered fields, and the only code that knows how they lie in a condition vector.

A condition vector is the fields' vectors side by side (Dobler et al. 2022, section 5.1). Slot 0 of every field means
UNKNOWN: the picture has no value. A field that is all zeros is a wildcard: any value will do (section 5.2).
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from impasto_core.errors import ImpastoError, suggest
from impasto_core.inputs.names import UNKNOWN, clean_tag, name_key, tidy, value_key, weighted, without_accents
from impasto_core.settings import Settings

Floats = NDArray[np.float32]
# A function from N texts to their embeddings, [N, dimensions].
Embed = Callable[[list[str]], Floats]
# What a user may ask of one field: a text, several texts, or weights by name.
Request = str | Sequence[str] | Mapping[str, float]
Value = Request | None
Conditions = Mapping[str, Value]

WILDCARD = "*"
UNKNOWN_SLOT = 0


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


AnyField = Annotated[Category | Distribution | Text, Field(discriminator="kind")]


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

    def field(self, name: str) -> AnyField:
        """Return the field called `name`, whatever its case and separators."""
        for field in self.fields:
            if name_key(field.name) == name_key(name):
                return field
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
            if value is None:
                continue
            # A string passes too, as a collection of one-letter strings.
            if not isinstance(value, Collection) or not all(isinstance(part, str) for part in value):
                raise ImpastoError(f"{name} takes a string, a list of strings or weights by name, not {value!r}.")
            if value != WILDCARD:
                parts[field.name] = field.encode(value, embed)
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

    def split(self, c: Floats) -> dict[str, Floats]:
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
