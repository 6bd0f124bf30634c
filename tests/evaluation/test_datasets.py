"""Measuring a model against pictures that it did not learn from."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from impasto_evaluation.metrics.sampler import Sampler
from impasto_evaluation.reports.results import Results
from makers import TINY_NETWORK, build_dataset, noise, write_csv


def build_classes(out, classes, first_seed=0, **settings):
    """Build a dataset of six noise pictures in each class, in the folder `data/OUT`."""
    for number in range(6 * len(classes)):
        path = Path(out, classes[number % len(classes)], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(first_seed + number) // (1 + first_seed)).save(path)
    return build_dataset(f"data/{out}", images=out, **settings)


@pytest.fixture
def training_dataset(cli, quick_settings, colour_features):
    """Make a project with an untrained model of cats and dogs, and return its dataset."""
    evaluate = quick_settings | {"samples": 12, "min_entry_support": 4}
    train = {"recipe": "stylegan2-ada", "kimg": 0, "batch": 4, "network": TINY_NETWORK}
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


def test_both_parts_are_measured_once_the_model_has_not_seen_one(training_dataset, cli):
    shutil.copytree("data/dataset", "data/before")
    dataset = build_classes("dataset", ["cat", "dog"], holdout=0.5)
    held_out_count = len(dataset.held_out_part())
    assert f"the model learnt from {held_out_count} of the held-out pictures" in cli("evaluate")

    cli("train")
    cli("evaluate")

    scores = Results.read("metrics/main.json").scores
    assert scores["fd_dinov2_small_28"].details["real"] == 12 - held_out_count
    assert scores["held_out_fd_dinov2_small_28"].details["real"] == held_out_count


def test_a_number_field_is_scored_reviewed_and_drawn(cli, quick_settings, colour_features):
    Path("images").mkdir()
    rows = [["file", "light"]]
    for light in range(0, 240, 10):
        Image.fromarray(noise(light) // 16 + light).save(f"images/{light}.png")
        rows.append([f"{light}.png", light])
    build_dataset("data/dataset", metadata=write_csv("m.csv", rows), fields={"light": "number"})
    train = {"recipe": "stylegan2-ada", "kimg": 0, "batch": 4, "network": TINY_NETWORK}
    Path("params.yaml").write_text(json.dumps({"train": train, "evaluate": quick_settings}))
    cli("train")

    cli("evaluate")
    cli("review", "--samples", 3)

    adherence = Results.read("metrics/main.json").scores["adherence_dinov2_small_28.light"]
    assert adherence.details["real"] == 1
    assert adherence.details["global_psi_000"] == pytest.approx(adherence.details["chance"], abs=0.25)
    (answers,) = Path("reviews").glob("*/answers.csv")
    assert set(pd.read_csv(answers)["asked"]) <= set(range(0, 240, 10))
