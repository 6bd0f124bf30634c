"""What version 0.1.0 stored still opens, draws the same pictures and resumes."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import impasto
from impasto_dataset import Dataset

pytestmark = pytest.mark.usefixtures("released_project")

RESUMED_WEIGHTS = Path(__file__).with_name("resumed.safetensors")


def assert_same_picture(actual, expected):
    """Another processor may round a pixel the other way."""
    with Image.open(actual) as first, Image.open(expected) as second:
        np.testing.assert_allclose(np.asarray(first, int), np.asarray(second, int), atol=1)


def test_a_dataset_opens_with_its_pictures_labels_and_embeddings():
    dataset = Dataset("data/dataset")
    manifest = json.loads(Path("data/dataset/manifest.json").read_text())

    assert dataset.fingerprint == manifest["fingerprint"]
    assert list(dataset.schema.names) == ["style", "painter", "genre", "tags", "emotion", "utterance"]
    pixels = np.stack([dataset[index].image for index in range(len(dataset))])
    np.testing.assert_array_equal(pixels, np.load("data/dataset/images/00000.npy"))
    embeddings = dataset.embeddings("tags").take(range(len(dataset.texts("tags"))))
    np.testing.assert_array_equal(embeddings, np.load("data/dataset/embeddings/tags/00000.npy"))


def test_a_crawl_builds_the_same_dataset(cli):
    cli("dataset", "build", "--out", "rebuilt")

    released = Dataset("data/dataset")
    rebuilt = Dataset("rebuilt")
    assert rebuilt.schema == released.schema
    assert len(rebuilt) == len(released)
    for index in range(len(released)):
        assert rebuilt[index].id == released[index].id
        assert rebuilt[index].values == released[index].values
        np.testing.assert_allclose(rebuilt[index].image.astype(int), released[index].image, atol=1)


@pytest.mark.parametrize(
    ("model", "picture"),
    [
        ("main", "seed0001.png"),
        ("main", "seed0002.png"),
        ("main", "shifted/row00-0000.png"),
        ("unmasked", "seed0003.png"),
        ("logo", "seed0004.png"),
    ],
    ids=["conditions", "global centre", "edited", "fields filled in", "logo recipe"],
)
def test_a_picture_regenerates_from_its_record(model, picture, cli):
    cli("regenerate", f"models/{model}", f"pictures/{picture}", "--out", "again.png", "--device", "cpu")

    assert_same_picture("again.png", f"pictures/{picture}")


def test_a_seed_draws_the_same_picture():
    (picture,) = impasto.load("models/main", "cpu").generate(2, psi=0.5, centre="global")
    picture.save("again.png")

    assert_same_picture("again.png", "pictures/seed0002.png")


def test_a_direction_moves_a_picture_to_the_same_place(cli):
    cli("shift", "models/main", 5, "--direction", "warmer", "--strengths", 1, "--out", "again", "--device", "cpu")

    assert_same_picture("again/row00-0000.png", "pictures/shifted/row00-0000.png")


def test_an_interrupted_run_resumes_to_the_same_weights(cli):
    output = cli("train", "--name", "main", "--kimg", 0.048, "--device", "cpu")

    assert "Resuming at 0.04 kimg" in output
    weights = load_file("models/main/generator.safetensors")
    torch.testing.assert_close(weights, load_file(RESUMED_WEIGHTS), atol=1e-4, rtol=1e-4)


def test_a_model_can_be_fine_tuned(cli):
    cli("train", "--name", "main", "--from", "models/main", "--out", "tuned", "--kimg", 0, "--device", "cpu")

    for network in ("generator", "discriminator"):
        tuned = load_file(f"tuned/{network}.safetensors")
        torch.testing.assert_close(tuned, load_file(f"models/main/{network}.safetensors"))


def test_a_review_and_a_model_give_the_same_metrics(cli):
    released = json.loads(Path("metrics/main.json").read_text())

    cli("evaluate", "models/main", "--out", "again.json", "--device", "cpu")

    metrics = json.loads(Path("again.json").read_text())
    assert metrics["e_qual"] == released["e_qual"] == pytest.approx(2 / 3, abs=1e-3)
    # The features may be computed in bfloat16, depending on the processor.
    assert metrics["fd_dinov2_small_28"] == pytest.approx(released["fd_dinov2_small_28"], rel=0.05)


def test_a_metrics_file_opens_in_the_table_and_the_report(cli):
    distance = json.loads(Path("metrics/main.json").read_text())["fd_dinov2_small_28"]
    for name in ("unmasked", "logo"):
        shutil.copyfile("metrics/main.json", f"metrics/{name}.json")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "params.yaml"], ["commit", "--message", "Begin"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)

    assert f"{distance:,.0f}" in cli("table")
    assert f"{distance:,.0f}" in cli("report", "--base", "HEAD")
