"""Linear probes, fitted on the features of real pictures, that score whether samples match their conditions.

Every probe has a `score` method, the score of `chance`, and its score on `real` pictures that it was not fitted on.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from impasto_dataset.conditions import NO_ENTRY, ConditionTable, Drawn, Indices
from impasto_dataset.fields import Floats, Number, Text
from impasto_evaluation.metrics.indexing import group_by_label, in_batches
from impasto_evaluation.score import Score

# One real picture in this many is kept out of the fit, to validate the probe.
VALIDATE_EVERY = 5
MAX_FITTED = 20_000
MIN_SHRINKAGE = 0.01
PREDICTION_BATCH = 1024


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

        validation = [items[is_validation[items]][:most_per_entry] for items in members.values()]
        labels = np.repeat(self.entries, [len(items) for items in validation])
        self.real = self._balanced_accuracy(real[np.concatenate(validation)], labels)

    def score(self, features: Floats, asked: Drawn) -> Score | None:
        """Score pictures against the entries that were asked for. The result is None if the probe knows none."""
        return self._balanced_accuracy(features, asked.entries)

    def _balanced_accuracy(self, features: Floats, labels: Indices) -> Score | None:
        # This goes in batches, because there is a logit for every picture and entry.
        predicted = np.empty(len(features), np.int64)
        for rows in in_batches(np.arange(len(features)), PREDICTION_BATCH):
            logits = features[rows] @ self._weights + self._offsets
            predicted[rows] = self.entries[logits.argmax(axis=1)]
        rows_of = group_by_label(labels)
        recalls = [Score.of_share(predicted[rows_of[entry]] == entry) for entry in self.entries if entry in rows_of]
        return Score.average_independent(recalls) if recalls else None


class RegressionProbe(ABC):
    """Predicts a field's vector by ridge regression, and scores it on pairs of pictures, so that chance is a half.

    `drawn` has one row for each of `items`, which are rows of `real`.
    """

    chance = 0.5

    def __init__(self, real: Floats, items: Indices, drawn: Drawn) -> None:
        is_validation = np.arange(len(items)) % VALIDATE_EVERY == 0
        features = real[items[~is_validation]]
        targets = drawn.vectors[~is_validation]
        self._feature_mean = features.mean(axis=0)
        self._target_mean = targets.mean(axis=0)
        centred = features - self._feature_mean
        self._weights = _solve_shrunk(centred, centred.T @ targets / len(centred))

        validation = Drawn(drawn.vectors[is_validation], drawn.entries[is_validation])
        self.real = self.score(real[items[is_validation]], validation)

    @abstractmethod
    def score(self, features: Floats, asked: Drawn) -> Score | None:
        """Score pictures against what was asked for. The result is None without two different requests."""

    def _deviations(self, features: Floats) -> NDArray:
        """Return how far each picture's predicted vector lies from the mean vector."""
        return (features - self._feature_mean) @ self._weights


class TextProbe(RegressionProbe):
    """The probe of a free text."""

    def score(self, features: Floats, asked: Drawn) -> Score | None:
        """Return how often a picture fits its own text better than another picture's."""
        has_text = asked.entries != NO_ENTRY
        predicted = self._deviations(features[has_text])
        own = asked.vectors[has_text]
        entries = asked.entries[has_text]

        # Each picture's own text competes with that of the picture before it.
        other = np.roll(own, 1, axis=0)
        texts_differ = entries != np.roll(entries, 1)
        prefers_own = (predicted * (own - other)).sum(axis=1) > 0
        return Score.of_share(prefers_own[texts_differ]) if texts_differ.any() else None


class NumberProbe(RegressionProbe):
    """The probe of a number field."""

    def __init__(self, field: Number, real: Floats, items: Indices, drawn: Drawn) -> None:
        self._field = field
        super().__init__(real, items, drawn)

    def score(self, features: Floats, asked: Drawn) -> Score | None:
        """Return the concordance: of two pictures, how often the one that was asked for more is found to have more.

        Order alone cannot show a constant offset, so the detail `mean_error` gives the error in the field's own units.
        """
        is_known = asked.entries != NO_ENTRY
        wanted = self._field.decode(asked.vectors[is_known])
        found = self._field.decode(self._target_mean + self._deviations(features[is_known]))

        # Each picture is paired with the one before it. A tie between their predictions counts as half right.
        wanted_order = np.sign(wanted - np.roll(wanted, 1, axis=0))
        found_order = np.sign(found - np.roll(found, 1, axis=0))
        agreement = (1 + wanted_order * found_order) / 2
        by_quantity = []
        for quantity in range(self._field.dimensions):
            values_differ = wanted_order[:, quantity] != 0
            if values_differ.any():
                by_quantity.append(Score.of_share(agreement[values_differ, quantity]))
        if not by_quantity:
            return None
        return Score.average_correlated(by_quantity).with_details(mean_error=float(np.abs(found - wanted).mean()))


Probe = EntryProbe | RegressionProbe


def fit_probes(real: Floats, table: ConditionTable, min_support: int, rng: np.random.Generator) -> dict[str, Probe]:
    """Fit a probe for each field with two entries of `min_support` pictures, or with that many texts or numbers."""
    probes: dict[str, Probe] = {}
    is_validation = rng.permutation(len(real)) % VALIDATE_EVERY == 0
    for field in table.schema.fields:
        column = table.columns[field.name]
        if isinstance(field, Number) or (isinstance(field, Text) and not field.tags):
            items_with_value, _ = column.memberships()
            items = rng.permutation(np.unique(items_with_value))[:MAX_FITTED]
            if len(items) < min_support:
                continue
            drawn = column.draw(items, rng, "one")
            if isinstance(field, Number):
                probes[field.name] = NumberProbe(field, real, items, drawn)
            else:
                probes[field.name] = TextProbe(real, items, drawn)
        else:
            members = {
                entry: rng.permutation(items)
                for entry, items in table.members(field.name, min_support).items()
                if not is_validation[items].all()
            }
            if len(members) >= 2:
                probes[field.name] = EntryProbe(real, members, is_validation)
    return probes
