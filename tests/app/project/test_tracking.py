"""What DVC's tools and TensorBoard see of a run."""

import json
from pathlib import Path

import pandas as pd
import pytest
from dvc.repo import Repo

from impasto.project.tracking import DvcLiveObserver, trackers
from impasto_training.watch.observer import Observer
from makers import build_dataset, write_pictures
from projects import run
from runs import train_tiny


class FixedScores(Observer):
    def measure(self, sample, progress):
        return {"distance": 2.5, "recall": 0.25}


@pytest.fixture
def dataset():
    write_pictures("images", [f"{index}.png" for index in range(8)])
    return build_dataset()


def train_tracked(dataset, kimg):
    train_tiny(dataset, "m", kimg=kimg, observers=[FixedScores(), *trackers(Path("reports"))])


def test_dvclive_is_used_in_a_dvc_project_only():
    assert not any(isinstance(observer, DvcLiveObserver) for observer in trackers(Path("reports")))


def test_dvclive_shows_the_whole_of_a_resumed_run_and_nothing_beyond_it(dataset):
    run("git", "init")  # As in a new project, there is no commit yet.
    Repo.init().close()
    own_file = Path("reports/live/plots/images/mine.png")
    own_file.parent.mkdir(parents=True)
    own_file.write_text("mine")

    train_tracked(dataset, kimg=0.008)
    train_tracked(dataset, kimg=0.016)
    curve = pd.read_csv("reports/live/plots/metrics/generator_loss.tsv", sep="\t")
    assert curve["step"].tolist() == [8, 16]
    assert curve["generator_loss"].tolist() == pd.read_csv("reports/m/curves.csv")["generator_loss"].tolist()
    assert json.loads(Path("reports/live/metrics.json").read_text()) == {"distance": 2.5, "recall": 0.25, "step": 16}

    train_tracked(dataset, kimg=0.008)
    assert pd.read_csv("reports/live/plots/metrics/distance.tsv", sep="\t")["step"].tolist() == [8]
    assert [path.name for path in Path("reports/live/plots/images/samples").iterdir()] == ["8.png"]
    assert own_file.read_text() == "mine"
    assert not Path("dvc.yaml").exists()


def test_tensorboard_shows_each_row_and_grid_once(dataset):
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train_tracked(dataset, kimg=0.008)
    train_tracked(dataset, kimg=0.016)
    events = accumulator.EventAccumulator("reports/tensorboard").Reload()
    assert [(event.step, event.value) for event in events.Scalars("distance")] == [(8, 2.5), (16, 2.5)]
    assert [event.step for event in events.Images("samples")] == [8, 16]
