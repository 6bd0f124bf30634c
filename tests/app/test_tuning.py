"""Pivotal tuning."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import impasto
from comparisons import BLUE, RED, largest_difference, redness
from impasto.boards import open_pictures
from impasto.tuning import tune
from impasto_training.generator import from_pixels
from impasto_training.pretrained.lpips import Lpips
from projects import snapshot


def write_flag(path):
    """Write a picture that the shared model cannot draw: a white stripe on red."""
    flag = Image.new("RGB", (32, 32), (210, 20, 20))
    flag.paste("white", (0, 12, 32, 20))
    flag.save(path)
    return flag


def test_a_tuned_model_halves_the_distance_of_inversion_and_can_still_be_edited(cli, model, model_folder):
    shutil.copytree(model_folder, "model")
    original_files = snapshot("model")
    flag = write_flag("flag.png")
    cli("direction", "model", "bluer", "--from", "0-9:style=Red", "--to", "0-9:style=Blue")
    cli("invert", "model", "flag.png", "--steps", 20)

    cli("tune", "model", "flag.png", "--inversion-steps", 20, "--steps", 80, "--out", "tuned")
    cli("shift", "tuned", "tuned.favourites/flag.png", "--direction", "bluer", "--strengths", "0,1", "--out", "moved")

    cpu = torch.device("cpu")
    lpips = Lpips(cpu)
    pictures = [flag, Image.open("inverted/flag.png"), Image.open("tuned.favourites/flag.png")]
    target, inverted, faithful = (lpips(from_pixels(np.array(picture)[None], cpu)) for picture in pictures)
    assert lpips.distance(faithful, target) < lpips.distance(inverted, target) / 2

    unmoved, moved = (Image.open(path) for path in sorted(Path("moved").iterdir()))
    assert largest_difference(unmoved, pictures[-1]) <= 1
    before, after = redness([unmoved, moved])
    assert after < before - 60

    tuned = impasto.load("tuned")
    assert max(redness(tuned.generate(range(4), BLUE))) < -30
    assert model.card.fingerprint in tuned.card.describe_warm_starts()
    assert not Path("tuned/discriminator.safetensors").exists()
    assert snapshot("model") == original_files


def test_pictures_of_one_name_each_get_a_file(model):
    pictures = model.generate([0, 1], RED)
    pivots = model.latents([0, 1], RED)

    tuned = tune(model, pictures, "tuned", steps=1, pivots=pivots)

    for path, pivot in zip(tuned.paths, pivots, strict=True):
        assert open_pictures(tuned.model, path)[0].looks_like(pivot)
    with pytest.raises(impasto.ImpastoError, match="another model"):
        next(model.pictures(tuned.latents))


def test_a_tuning_that_is_stopped_stores_nothing(model):
    def stop(step, pictures):
        raise KeyboardInterrupt(f"step {step}, {pictures[0].width} px")

    with pytest.raises(KeyboardInterrupt, match="step 0, 32 px"):
        tune(model, model.generate(0), "tuned", pivots=model.latents(0), watch=stop)

    assert not list(Path().glob("tuned*"))


def test_tuning_never_replaces_a_model(cli, model_folder):
    write_flag("flag.png")

    assert "already exists" in cli("tune", model_folder, "flag.png", "--out", model_folder, status=2)
