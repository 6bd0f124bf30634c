"""From the pictures' labels to the values of a field, with the UNKNOWN rule (Dobler et al. 2022, section 3)."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from impasto_core.errors import ImpastoError
from impasto_core.inputs.artemis import EMOTIONS
from impasto_core.inputs.names import UNKNOWN, name_key, value_key, weighted
from impasto_core.inputs.numbers import is_number
from impasto_dataset.fields import Category, Distribution

MAX_DISTRIBUTION_VALUES = 1000


class Vocabulary:
    """The distinct values among some labels, apart from UNKNOWN.

    `usual` has each value's most frequent spelling, by its `value_key` and in the order of the field's slots. `counts`
    says how often the value occurs in any spelling.
    """

    def __init__(self, labels: Iterable[str]) -> None:
        self._spellings = Counter(labels)
        self.counts = Counter[str]()
        usual = {}
        for spelling in sorted(self._spellings, key=lambda spelling: (self._spellings[spelling], spelling)):
            key = value_key(spelling)
            if key != value_key(UNKNOWN):
                usual[key] = spelling
                self.counts[key] += self._spellings[spelling]
        self.usual = {key: usual[key] for key in sorted(usual, key=lambda key: (_sort_key(usual[key]), key))}

    def merged(self) -> dict[str, str]:
        """Return each spelling that was read as another, with that other."""
        usual_of = {spelling: self.usual.get(value_key(spelling), spelling) for spelling in sorted(self._spellings)}
        return {spelling: usual for spelling, usual in usual_of.items() if spelling != usual}

    def look_alikes(self) -> list[list[str]]:
        """Return the groups of values that were kept apart although they differ only in accents, signs or case."""
        groups = defaultdict(list)
        for spelling in self.usual.values():
            if not is_number(spelling):
                groups[name_key(spelling)].append(spelling)
        return [group for group in groups.values() if len(group) > 1]


def _sort_key(value: str) -> str:
    """Order values alphabetically, except that numbered classes keep their order: 2 comes before 10."""
    key = name_key(value)
    return key.zfill(20) if key.isdigit() else key


def apply_support(
    name: str, labels: list[str | None], vocabulary: Vocabulary, min_support: int
) -> tuple[Category, list[str]]:
    """Return a category and each picture's value of it, which is UNKNOWN unless `min_support` pictures share it."""
    kept = {key: spelling for key, spelling in vocabulary.usual.items() if vocabulary.counts[key] >= min_support}
    rare = tuple(spelling for key, spelling in vocabulary.usual.items() if key not in kept)
    column = [UNKNOWN if label is None else kept.get(value_key(label), UNKNOWN) for label in labels]
    return Category(name=name, values=tuple(kept.values()), rare=rare, strict=True), column


def parse_votes(name: str, texts: list[str]) -> list[tuple[str, float]]:
    """Return the choice and the weight of each of a picture's votes. A vote without a weight counts once."""
    votes = []
    for choice, weight in map(weighted, texts):
        if ":" in choice or (weight is not None and weight < 0):
            raise ImpastoError(
                f"The distribution '{name}' has a weight that is negative or no number, at '{choice}'. "
                "Mend it, or declare the field as a `number` with dataset.fields in params.yaml."
            )
        votes.append((choice, 1.0 if weight is None else weight))
    return votes


def to_shares(
    name: str, votes: list[list[tuple[str, float]]], vocabulary: Vocabulary
) -> tuple[Distribution, list[list[float] | None]]:
    """Return a distribution and each picture's share of every value. Without votes it has None, meaning UNKNOWN."""
    values = vocabulary.usual
    if name == "emotion" and values.keys() <= set(EMOTIONS):
        values = {emotion: emotion for emotion in EMOTIONS}
    if len(values) > MAX_DISTRIBUTION_VALUES:
        raise ImpastoError(
            f"The distribution '{name}' has over {MAX_DISTRIBUTION_VALUES:,} values. Declare it as tags."
        )

    column: list[list[float] | None] = []
    for own_votes in votes:
        weights = defaultdict(list)
        for choice, weight in own_votes:
            weights[value_key(choice)].append(weight)
        # These sums are exact, so the order of the rows cannot change the last digit.
        sums = [math.fsum(weights.get(key, ())) for key in values]
        total = math.fsum(sums)
        column.append([weight / total for weight in sums] if total else None)
    return Distribution(name=name, values=tuple(values.values()), strict=True), column
