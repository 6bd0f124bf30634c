"""A probe scores high when pictures match their conditions, and at chance when the conditions are shuffled."""

import numpy as np
import pytest

from impasto_dataset.conditions import Drawn
from impasto_dataset.fields import Number
from impasto_evaluation.metrics.probes import EntryProbe, NumberProbe, TextProbe


def asking_for(labels):
    return Drawn(vectors=np.eye(3)[labels], entries=labels)


def texts_that_describe(features):
    """Return made-up embeddings that are a smooth function of the features."""
    return Drawn(vectors=np.hstack([np.sin(features / 9), np.cos(features / 9)]), entries=np.arange(len(features)))


def test_an_entry_probe_tells_right_labels_from_shuffled_ones(three_groups, rng):
    real, labels = three_groups(0)
    fake, _ = three_groups(1)
    members = {entry: np.flatnonzero(labels == entry) for entry in range(3)}

    probe = EntryProbe(real, members, is_validation=np.arange(600) % 5 == 0)

    assert probe.real.value > 0.97
    assert probe.score(fake, asking_for(labels)).value > 0.97
    assert probe.score(fake, asking_for(rng.permutation(labels))).value == pytest.approx(probe.chance, abs=0.07)


def test_a_text_probe_tells_matching_texts_from_shuffled_ones(three_groups, rng):
    real, _ = three_groups(0)
    fake, _ = three_groups(1)

    probe = TextProbe(real, np.arange(600), texts_that_describe(real))

    assert probe.score(fake, texts_that_describe(fake)).value > 0.7
    assert probe.score(fake, texts_that_describe(rng.permutation(fake))).value == pytest.approx(0.5, abs=0.07)


def test_a_number_probe_scores_the_order_and_reports_the_error_in_the_fields_units(rng):
    years = rng.uniform(1800, 1900, size=(600, 1))
    field = Number.fit("year", years)
    asked = Drawn(field.vectors(years), entries=np.arange(600))

    def pictures_of(shown_years):
        return np.hstack([shown_years / 10, rng.normal(scale=0.1, size=(600, 3))])

    probe = NumberProbe(field, pictures_of(years), np.arange(600), asked)

    ten_years_late = probe.score(pictures_of(years + 10), asked)
    assert ten_years_late.value > 0.99
    assert ten_years_late.details["mean_error"] == pytest.approx(10, abs=0.5)
    assert probe.score(pictures_of(rng.permutation(years)), asked).value == pytest.approx(0.5, abs=0.07)
    assert probe.score(np.ones((600, 4)), asked).value == 0.5
