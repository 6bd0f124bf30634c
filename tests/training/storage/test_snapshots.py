"""Snapshots as models, and how they are thinned."""

import math
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_training.storage.locating import find_model, locate_model
from impasto_training.storage.model_files import read_card
from impasto_training.storage.snapshots import keep_snapshot, thinned
from impasto_training.watch import schedule
from impasto_training.watch.observer import Observer
from runs import before_each_step, forget_runs, train_tiny


class ScriptedScores(Observer):
    """Gives the snapshots these distances in turn, each with a recall that falls as the distance rises."""

    def __init__(self, distances):
        self.distances = iter(distances)

    def measure(self, sample, progress):
        distance = next(self.distances)
        return {"distance": distance, "recall": 1 / distance}


@pytest.fixture
def snapshot_each_step(monkeypatch):
    """Make a run with a batch of 2 and up to 12 steps take a snapshot after each."""
    monkeypatch.setattr(schedule, "MIN_STEPS", 1)


def images_seen(name):
    return read_card(locate_model(Path(name))).images_seen


@given(count=st.integers(1, 400), interval=st.integers(1, 1000))
def test_thinning_as_a_run_goes_keeps_logarithmically_many_and_leaves_no_long_gap(count, interval):
    kept = set()
    for number in range(1, count + 1):
        kept = thinned(kept | {number * interval}, newest=4)
    assert kept == thinned(range(interval, count * interval + 1, interval), newest=4)
    assert len(kept) <= math.log2(count) + 6
    assert all(
        any(position / 2 <= other <= position for other in kept)
        for position in range(interval, count * interval, interval)
    )


@pytest.mark.usefixtures("snapshot_each_step")
def test_snapshots_are_models_during_the_run_and_the_best_and_the_used_outlive_thinning(two_classes, monkeypatch):
    latest = {}

    def look(loop, step):
        if step:
            latest[step] = images_seen("models/m@latest")
        if step == 6:
            keep_snapshot(locate_model(Path("models/m@0.012")))

    before_each_step(monkeypatch, look)
    scores = ScriptedScores([9, 8, 5, 6, 6, 6, 6, 6, 6, 6, 6, 6])
    train_tiny(two_classes, "models/m", kimg=0.024, batch=2, observers=[scores])
    assert latest == {step: 2 * step for step in range(1, 12)}
    assert images_seen("models/m@best") == 6
    assert pd.read_csv("reports/models/m/curves.csv")["distance"].tolist()[:3] == [9, 8, 5]

    kept_steps = [1, 2, 3, 4, 6, 8, 9, 10, 11, 12]
    checkpoints = sorted(Path(".impasto/checkpoints").glob("*/step-*"))
    assert [int(path.stem.removeprefix("step-")) for path in checkpoints] == kept_steps
    assert len(list(Path(".impasto/checkpoints").glob("*/snapshots/*/model.json"))) == len(kept_steps)
    with pytest.raises(ImpastoError, match=r"no snapshot '0\.01'.*0\.008, 0\.012,.*latest, best"):
        locate_model(Path("models/m@0.01"))


@pytest.mark.usefixtures("snapshot_each_step")
def test_a_snapshot_is_the_model_of_a_run_that_ends_there(two_classes):
    train_tiny(two_classes, "m", kimg=0.008, batch=2)
    folder = locate_model(Path("m@0.004"))
    fingerprint = read_card(folder).fingerprint
    assert find_model(fingerprint) == folder
    forget_runs()
    assert train_tiny(two_classes, "short", kimg=0.004, batch=2).card.fingerprint == fingerprint


@pytest.mark.usefixtures("snapshot_each_step")
def test_a_run_that_has_collapsed_says_so_and_names_its_best_snapshot(two_classes, caplog):
    train_tiny(two_classes, "m", kimg=0.01, batch=2, observers=[ScriptedScores([3, 2, 9, 9, 9])])
    warnings = [message for message in caplog.messages if "collapsed" in message]
    assert len(warnings) == 2  # It says so when it happens, and at the end.
    assert "by 0.006 kimg: its distance has risen from 2 to 9" in warnings[0]
    assert "best snapshot is m@0.004" in warnings[1]


def test_a_model_without_its_run_has_only_a_latest(two_classes):
    train_tiny(two_classes, "m", kimg=0.004)
    forget_runs()
    assert locate_model(Path("m@latest")) == Path("m")
    with pytest.raises(ImpastoError, match="holds no run of it"):
        locate_model(Path("m@best"))
