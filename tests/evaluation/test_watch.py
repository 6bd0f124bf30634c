"""Measuring snapshots during a run, and keeping that within its share of the time."""

import numpy as np
import pytest

from impasto_dataset.conditions import ConditionTable
from impasto_evaluation import watch
from impasto_evaluation.settings import WatchSettings
from impasto_evaluation.watch import QualityObserver, SnapshotJudge
from impasto_training.engine.budget import Progress
from runs import CPU

LONG_RUN = Progress(earlier_seconds=0, elapsed_seconds=1000, remaining_seconds=0, is_finished=True)


def test_real_pictures_score_better_than_one_picture_repeated(gallery):
    schema = gallery.schema.select(["style"])
    judge = SnapshotJudge(gallery, schema, WatchSettings(samples=24, features={"size": 28}), CPU)
    real_c = ConditionTable(gallery, schema).draw(np.arange(len(gallery)), np.random.default_rng(0))
    rng = np.random.default_rng(0)

    def real_pictures_of(c):
        return gallery.images([rng.choice(np.flatnonzero((real_c == row).all(axis=1))) for row in c])

    good = judge.score(real_pictures_of)
    collapsed = judge.score(lambda c: gallery.images([1] * len(c)))
    assert good["distance"] < collapsed["distance"] / 5
    assert good["recall"] > 0.7 > 0.1 > collapsed["recall"]
    assert (good["adherence"], collapsed["adherence"]) == (1, 0.5)


class SimulatedRun:
    """A clock, and a judge that takes 4 seconds to load and 2 to score."""

    def __init__(self, monkeypatch):
        self.now = 0.0
        monkeypatch.setattr(watch, "time", self)
        monkeypatch.setattr(watch, "SnapshotJudge", self.load_judge)

    def monotonic(self):
        return self.now

    def load_judge(self, *arguments):
        self.now += 4
        return self

    def score(self, sample):
        self.now += 2
        return {"distance": 1.0}

    def measured_snapshots(self, dataset, seconds):
        """Pass ten snapshots of a run of this length to an observer, and list those that it measures."""
        observer = QualityObserver(WatchSettings())
        observer.begin(dataset, dataset.schema, CPU)
        measured = []
        for number in range(1, 11):
            elapsed = seconds * number / 10
            progress = Progress(
                0, elapsed_seconds=elapsed, remaining_seconds=seconds - elapsed, is_finished=number == 10
            )
            if observer.measure(None, progress):
                measured.append(number)
        return measured


@pytest.mark.parametrize(("seconds", "count"), [(5, 0), (100, 0), (130, 1), (220, 3), (420, 7), (3600, 10)])
def test_measuring_keeps_to_its_share_and_includes_the_last_snapshot(seconds, count, gallery, monkeypatch):
    run = SimulatedRun(monkeypatch)
    measured = run.measured_snapshots(gallery, seconds)
    assert run.now <= 0.05 * seconds
    assert len(measured) == count
    assert not measured or measured[-1] == 10


def test_training_goes_on_when_the_feature_network_cannot_be_had(gallery, caplog):
    observer = QualityObserver(WatchSettings(features={"extractor": "resnet50", "weights": "missing.safetensors"}))
    observer.begin(gallery, gallery.schema, CPU)
    assert observer.measure(None, LONG_RUN) == observer.measure(None, LONG_RUN) == {}
    assert caplog.text.count("without measuring") == 1
    assert "missing.safetensors" in caplog.text
