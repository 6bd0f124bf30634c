"""A person's answers become e_qual and e_art, for the model that they were given about."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import impasto
from impasto_evaluation.review import read_e_qual
from makers import TINY_NETWORK, build_dataset, write_csv, write_pictures


@pytest.fixture
def model_folder(model_folder):
    """A copy of the shared model, so that its review lies in this test's folder."""
    return shutil.copytree(model_folder, Path("models/main"))


@pytest.fixture
def answers_file(cli, gallery, model_folder):
    """Start a review of four pictures, and return its table of answers."""
    cli("review", model_folder, "--dataset", gallery.path, "--samples", 4)
    (path,) = Path("reviews").glob("*/answers.csv")
    return path


def test_e_qual_appears_once_every_question_has_an_answer(answers_file, evaluate, model_folder, colour_features):
    stored = impasto.load(model_folder, "cpu").stored
    answers = pd.read_csv(answers_file, dtype=str)
    answers["matches"] = np.where(answers["field"] == "genre", "No", "y")
    answers[1:].to_csv(answers_file, sep=";", index=False)
    assert read_e_qual(stored) is None

    answers[::-1].to_csv(answers_file, sep=";", index=False)
    scores = evaluate(model_folder)

    # Each picture fails exactly one of its questions.
    e_qual = (1 - 1 / answers.groupby("picture").size()).mean()
    mean_distance = (scores["fjd_dinov2_small_28"].value + scores["intra_fd_mean_dinov2_small_28"].value) / 2
    assert scores["e_qual"].value == pytest.approx(e_qual, abs=1e-4)
    assert scores["e_art_dinov2_small_28"].value == pytest.approx(mean_distance * (2 - e_qual), rel=1e-3)
    answers_file.parent.rename(Path("reviews", "0" * 16))
    assert read_e_qual(stored) is None


def test_a_review_lies_in_the_models_project_whatever_the_working_directory(cli, gallery, model_folder, monkeypatch):
    project = Path.cwd()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    cli("review", ".." / model_folder, "--dataset", gallery.path, "--samples", 1)

    assert [path.parent.parent for path in project.rglob("answers.csv")] == [project / "reviews"]


@pytest.mark.parametrize("stores_conditions", [True, False])
def test_a_cloned_review_gets_the_same_pictures_again(answers_file, cli, gallery, model_folder, stores_conditions):
    pictures = answers_file.parent / "pictures"
    originals = {path.name: path.read_bytes() for path in pictures.iterdir()}
    shutil.rmtree(pictures)
    if not stores_conditions:
        (answers_file.parent / "conditions.npz").unlink()

    cli("review", model_folder, "--dataset", "no dataset" if stores_conditions else gallery.path)

    assert {path.name: path.read_bytes() for path in pictures.iterdir()} == originals


def test_nobody_is_asked_about_unknown(answers_file):
    assert "UNKNOWN" not in set(pd.read_csv(answers_file)["asked"])


def test_a_review_is_never_replaced(answers_file, cli, gallery, model_folder):
    assert "already has a review" in cli("review", model_folder, "--dataset", gallery.path, status=2)


def test_an_answer_that_is_neither_yes_nor_no_is_named(answers_file, evaluate, model_folder):
    pd.read_csv(answers_file).assign(matches="maybe").to_csv(answers_file, index=False)

    assert "line 2: 'maybe'" in evaluate(model_folder, status=2)


def test_a_review_keeps_labels_as_text(cli):
    write_pictures("images", ["a.png"])
    build_dataset(metadata=write_csv("m.csv", [["id", "class"], ["a", "=1+<b>x</b>"]]))
    train = {"recipe": "stylegan2-ada", "kimg": 0, "batch": 4, "network": TINY_NETWORK}
    Path("params.yaml").write_text(json.dumps({"train": train}))
    cli("train", "--dataset", "dataset")

    cli("review", "--dataset", "dataset", "--samples", 1)

    (folder,) = Path("reviews").iterdir()
    assert pd.read_csv(folder / "answers.csv")["asked"][0] == "'=1+<b>x</b>"
    assert "&lt;b&gt;x" in (folder / "pictures/index.html").read_text()
