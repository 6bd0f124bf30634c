"""Measuring a model against pictures that it did not learn from."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from impasto_dataset.dataset import Dataset
from impasto_evaluation.metrics.sampler import Sampler
from impasto_evaluation.reports.results import Results
from makers import TINY_NETWORK, build_dataset, noise


def build_classes(out, classes, first_seed=0):
    """Build a dataset of six noise pictures in each class, in the folder `data/OUT`."""
    for number in range(6 * len(classes)):
        path = Path(out, classes[number % len(classes)], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(first_seed + number) // (1 + first_seed)).save(path)
    return build_dataset(f"data/{out}", images=out)


@pytest.fixture
def training_dataset(cli, quick_settings, colour_features):
    """Make a project with an untrained model of cats and dogs, and return its dataset."""
    evaluate = quick_settings | {"samples": 12, "min_entry_support": 4}
    train = {"kimg": 0, "batch": 4, "network": TINY_NETWORK}
    Path("params.yaml").write_text(json.dumps({"train": train, "evaluate": evaluate}))
    dataset = build_classes("dataset", ["cat", "dog"])
    cli("train")
    return dataset


def test_a_dataset_that_shares_no_label_with_the_model_is_refused(training_dataset, cli):
    other = build_classes("other", ["0", "1"])

    printed = cli("evaluate", "--dataset", other.path, status=2)

    assert "is 0, 1, and the model knows cat, dog" in printed
    assert not Path("metrics").exists()


def test_labels_that_the_model_does_not_know_are_named(training_dataset, cli):
    other = build_classes("other", ["Cat", "fox"])

    assert "fox, so it is asked for UNKNOWN" in cli("evaluate", "--dataset", other.path)
    assert Path("metrics/main-on-other.json").exists()
    assert not Path("metrics/main.json").exists()


def test_copies_are_sought_among_the_training_pictures_whatever_the_dataset(training_dataset, cli, monkeypatch):
    monkeypatch.setattr(Sampler, "pictures", lambda self, numbers, only=None: training_dataset.images(numbers))
    params = json.loads(Path("params.yaml").read_text())
    params["evaluate"]["copies"] = {"samples": 2}
    Path("params.yaml").write_text(json.dumps(params))
    other = build_classes("other", ["cat", "dog"], first_seed=1)

    def measure(*arguments):
        cli("evaluate", "--dataset", other.path, *arguments)
        return Results.read("metrics/main-on-other.json")

    assert measure().scores["near_copy_rate"].value == 1

    shutil.move("data/dataset", "moved")
    assert "near_copy_rate" not in measure().scores
    assert measure("--trained-on", "moved").scores["near_copy_rate"].value == 1


def test_both_parts_of_a_dataset_are_measured(gallery, model_folder, evaluate, colour_features, monkeypatch):
    splits = np.array(["train"] * 16 + ["test"] * 8, object)
    monkeypatch.setattr(Dataset, "splits", splits)

    scores = evaluate(model_folder)

    assert scores["fd_dinov2_small_28"].details["real"] == 16
    assert scores["held_out_fd_dinov2_small_28"].details["real"] == 8
    assert scores["held_out_adherence_dinov2_small_28.style"].value > 0.7
