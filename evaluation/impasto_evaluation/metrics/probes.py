"""Probes fitted on real pictures, which score whether generated ones match their conditions."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from impasto_dataset.conditions import ConditionTable, Drawn, Indices
from impasto_dataset.schema import Floats, Text
from impasto_evaluation.metrics.distances import Score

HELD_OUT, MAX_FITTED = 5, 20_000


def _solve(centred: NDArray, targets: NDArray) -> NDArray:
    """The inverse covariance times `targets`, shrunk more the fewer rows there are for each column."""
    n, d = centred.shape
    covariance = (centred.T @ centred).astype(np.float64) / n
    return np.linalg.solve(covariance + (0.01 + d / n) * (covariance.trace() / d + 1e-12) * np.eye(d), targets)


class EntryProbe:
    """Linear discriminant analysis with equal priors. The score is balanced accuracy."""

    def __init__(self, real: Floats, members: Mapping[int, Indices], is_held: NDArray[np.bool_]) -> None:
        self.entries, self.chance = np.array(list(members)), 1 / len(members)
        # Whole pictures are held out, since one may have several tags.
        fitted = [items[~is_held[items]] for items in members.values()]
        held = [items[is_held[items]] for items in members.values()]
        means = np.stack([real[items].mean(axis=0) for items in fitted])
        most = MAX_FITTED // len(fitted) + 1
        self._weights = _solve(
            np.concatenate([real[i[:most]] - m for i, m in zip(fitted, means, strict=True)]), means.T
        )
        self._offsets = -0.5 * (means * self._weights.T).sum(axis=1)
        self.real = self._accuracy(real[np.concatenate(held)], np.repeat(self.entries, [len(items) for items in held]))

    def score(self, features: Floats, asked: Drawn) -> Score | None:
        return self._accuracy(features, asked.entries)

    def _accuracy(self, features: Floats, labels: Indices) -> Score | None:
        hits = self.entries[(features @ self._weights + self._offsets).argmax(axis=1)] == labels
        shares = [Score.share(hits[labels == entry]) for entry in self.entries if entry in labels]
        return Score.mean(shares) if shares else None


class TextProbe:
    """Ridge regression to the embedding. The score is how often a picture fits its own text better than another's."""

    chance = 0.5

    def __init__(self, real: Floats, items: Indices, texts: Drawn) -> None:
        is_fitted = np.arange(len(items)) % HELD_OUT > 0
        x, y = real[items[is_fitted]], texts.vectors[is_fitted]
        self._mean = x.mean(axis=0)
        self._weights = _solve(x - self._mean, (x - self._mean).T @ y / len(x))
        self.real = self.score(real[items[~is_fitted]], Drawn(texts.vectors[~is_fitted], texts.entries[~is_fitted]))

    def score(self, features: Floats, asked: Drawn) -> Score | None:
        known = asked.entries >= 0
        predicted, own = (features[known] - self._mean) @ self._weights, asked.vectors[known]
        differs = asked.entries[known] != np.roll(asked.entries[known], 1)
        hits = (predicted * (own - np.roll(own, 1, axis=0))).sum(axis=1) > 0
        return Score.share(hits[differs]) if differs.any() else None


Probe = EntryProbe | TextProbe


def fit_probes(real: Floats, table: ConditionTable, min_support: int, rng: np.random.Generator) -> dict[str, Probe]:
    """A probe for each field that has two entries, or enough texts, to tell apart."""
    probes: dict[str, Probe] = {}
    is_held = rng.permutation(len(real)) % HELD_OUT == 0
    for field in table.schema.fields:
        if isinstance(field, Text) and not field.tags:
            items = rng.permutation(np.unique(table.columns[field.name].memberships()[0]))[:MAX_FITTED]
            if len(items) >= min_support:
                probes[field.name] = TextProbe(real, items, table.columns[field.name].draw(items, rng, "one"))
            continue
        members = table.members(field.name, min_support)
        members = {entry: rng.permutation(items) for entry, items in members.items() if not is_held[items].all()}
        if len(members) >= 2:
            probes[field.name] = EntryProbe(real, members, is_held)
    return probes
