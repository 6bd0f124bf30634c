"""Linear probes, fitted on the features of real pictures, that score whether samples match their conditions.

Every probe has a `score` method, the score of `chance`, and its score on `real` pictures that it was not fitted on.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from impasto_dataset.conditions import ConditionTable, Drawn, Indices
from impasto_dataset.schema import Floats, Text
from impasto_evaluation.metrics.indexing import group_by_label
from impasto_evaluation.score import Score

# One real picture in this many is kept out of the fit, to validate the probe.
VALIDATE_EVERY = 5
MAX_FITTED = 20_000
MIN_SHRINKAGE = 0.01


def _solve_shrunk(centred: NDArray, targets: NDArray) -> NDArray:
    """Multiply `targets` by the inverse covariance of `centred`, which is shrunk more the fewer rows there are."""
    count, width = centred.shape
    covariance = (centred.T @ centred).astype(np.float64) / count
    mean_variance = covariance.trace() / width + 1e-12
    shrinkage = (MIN_SHRINKAGE + width / count) * mean_variance
    return np.linalg.solve(covariance + shrinkage * np.eye(width), targets)


class EntryProbe:
    """Tells a field's entries apart by linear discriminant analysis with equal priors. Its score is balanced accuracy.

    `members` maps each entry to its rows of `real`. `is_validation` marks whole pictures to keep out of the fit, since
    one picture may belong to several tags.
    """

    def __init__(self, real: Floats, members: Mapping[int, Indices], is_validation: NDArray[np.bool_]) -> None:
        self.entries = np.array(list(members))
        self.chance = 1 / len(members)

        fitted = [items[~is_validation[items]] for items in members.values()]
        means = np.stack([real[items].mean(axis=0) for items in fitted])
        most_per_entry = MAX_FITTED // len(members) + 1
        residuals = [real[items[:most_per_entry]] - mean for items, mean in zip(fitted, means, strict=True)]
        self._weights = _solve_shrunk(np.concatenate(residuals), means.T)
        self._offsets = -0.5 * (means * self._weights.T).sum(axis=1)

        validation = [items[is_validation[items]] for items in members.values()]
        labels = np.repeat(self.entries, [len(items) for items in validation])
        self.real = self._balanced_accuracy(real[np.concatenate(validation)], labels)

    def score(self, features: Floats, asked: Drawn) -> Score | None:
        """Score pictures against the entries that were asked for. The result is None if the probe knows none."""
        return self._balanced_accuracy(features, asked.entries)

    def _balanced_accuracy(self, features: Floats, labels: Indices) -> Score | None:
        predicted = self.entries[(features @ self._weights + self._offsets).argmax(axis=1)]
        rows_of = group_by_label(labels)
        recalls = [Score.of_share(predicted[rows_of[entry]] == entry) for entry in self.entries if entry in rows_of]
        return Score.average_independent(recalls) if recalls else None


class TextProbe:
    """Predicts a text's embedding by ridge regression.

    Its score is how often a picture fits its own text better than another picture's. `texts` has one row for each of
    `items`, which are rows of `real`.
    """

    chance = 0.5

    def __init__(self, real: Floats, items: Indices, texts: Drawn) -> None:
        is_validation = np.arange(len(items)) % VALIDATE_EVERY == 0
        features = real[items[~is_validation]]
        targets = texts.vectors[~is_validation]
        self._mean = features.mean(axis=0)
        centred = features - self._mean
        self._weights = _solve_shrunk(centred, centred.T @ targets / len(centred))

        validation_texts = Drawn(texts.vectors[is_validation], texts.entries[is_validation])
        self.real = self.score(real[items[is_validation]], validation_texts)

    def score(self, features: Floats, asked: Drawn) -> Score | None:
        """Score pictures against the texts that were asked for. The result is None without two different texts."""
        has_text = asked.entries >= 0
        predicted = (features[has_text] - self._mean) @ self._weights
        own = asked.vectors[has_text]
        entries = asked.entries[has_text]

        # Each picture's own text competes with that of the picture before it.
        other = np.roll(own, 1, axis=0)
        texts_differ = entries != np.roll(entries, 1)
        prefers_own = (predicted * (own - other)).sum(axis=1) > 0
        return Score.of_share(prefers_own[texts_differ]) if texts_differ.any() else None


Probe = EntryProbe | TextProbe


def fit_probes(real: Floats, table: ConditionTable, min_support: int, rng: np.random.Generator) -> dict[str, Probe]:
    """Fit a probe for each field that has two entries of `min_support` pictures, or that many pictures with a text."""
    probes: dict[str, Probe] = {}
    is_validation = rng.permutation(len(real)) % VALIDATE_EVERY == 0
    for field in table.schema.fields:
        if isinstance(field, Text) and not field.tags:
            column = table.columns[field.name]
            items_with_text, _ = column.memberships()
            items = rng.permutation(np.unique(items_with_text))[:MAX_FITTED]
            if len(items) >= min_support:
                probes[field.name] = TextProbe(real, items, column.draw(items, rng, "one"))
        else:
            members = {
                entry: rng.permutation(items)
                for entry, items in table.members(field.name, min_support).items()
                if not is_validation[items].all()
            }
            if len(members) >= 2:
                probes[field.name] = EntryProbe(real, members, is_validation)
    return probes
