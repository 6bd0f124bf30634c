"""Fixtures for the tests of evaluation."""

import json
from pathlib import Path

import numpy as np
import pytest

from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.reports.results import Results


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def three_groups():
    """Return a function from a seed to 600 feature vectors in three well separated groups, with their labels."""

    def make(seed):
        labels = np.arange(600) % 3
        features = np.random.default_rng(seed).normal(size=(600, 4)) + 3 * labels[:, None]
        return features.astype(np.float32), labels

    return make


@pytest.fixture
def colour_features(monkeypatch):
    """Put mean colours in DINOv2's place, since a model that trained for seconds has learnt no more than those."""

    def mean_colour(images):
        return images.float().mean(dim=(2, 3))

    monkeypatch.setattr(Extractor, "_load_dinov2", lambda self: mean_colour)


@pytest.fixture
def quick_settings():
    """Return the `evaluate` section for a run of about a second."""
    return {
        "samples": 96,
        "min_entry_support": 5,
        "features": {"size": 28},
        "adherence": {"samples": 24, "psis": [0]},
        "copies": {"samples": 0},
    }


@pytest.fixture
def evaluate(cli, gallery, quick_settings):
    """Return a function that runs `impasto evaluate` against the gallery.

    It returns the scores, or what the command printed if it is expected to fail.
    """

    def run(*arguments, status=0, **settings):
        Path("params.yaml").write_text(json.dumps({"evaluate": quick_settings | settings}))
        printed = cli("evaluate", "--dataset", gallery.path, "--out", "m.json", *arguments, status=status)
        if status:
            return printed
        return Results.read("m.json").scores

    return run
