"""Drawing pictures from seeds and conditions in Python."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import impasto
from comparisons import BLUE, RED, assert_same_latent, largest_difference, pixels
from impasto_training.generator import to_pixels
from impasto_training.train import train
from makers import tiny_settings


def test_samples_follow_their_conditions(model):
    def mean_colour(style):
        return pixels(model.generate(range(16), {"style": style})).mean(axis=(0, 1, 2))

    red = mean_colour("Red")
    blue = mean_colour("blue")
    mixed = mean_colour("Red:1,Blue:1")

    assert red[0] > red[2] + 60
    assert blue[2] > blue[0] + 60
    assert blue[0] < mixed[0] < red[0]


def test_a_seed_gives_the_same_picture_whatever_the_batch(model):
    kinds_of_condition = [
        {"style": "Red", "emotion": {"awe": 0.4, "fear": 0.6}},
        {"tags": ["tree", "a new tag"]},
        {},
    ]
    conditions = kinds_of_condition * 13

    together = model.generate(range(39), conditions)

    for seed in (0, 1, 38):
        (alone,) = model.generate(seed, conditions[seed])
        assert largest_difference(alone, together[seed]) <= 1
    assert largest_difference(together[0], together[3]) > 1


def test_psi_zero_is_each_conditions_own_centre_of_mass(model):
    generator = model.generator
    z = generator.prior.sample(20_000, torch.Generator().manual_seed(5))
    mean_blue_w = generator.map(z, model.space.encode(BLUE)[None]).mean(dim=0, keepdim=True)
    expected_blue = to_pixels(generator.synthesize(mean_blue_w))[0]

    red, other_red, blue = pixels(model.generate([1, 2, 3], [RED, RED, BLUE], psi=0))

    assert largest_difference(red, other_red) <= 1
    assert np.abs(blue - expected_blue).mean() < 2 < np.abs(blue - red).mean()


def test_global_truncation_forgets_the_condition(model):
    red, blue = model.latents([1, 2], [RED, BLUE], psi=0, centre="global")

    assert_same_latent(red, blue)


def test_a_cutoff_spares_the_later_layers(model):
    (untruncated,) = model.latents(1, RED, psi=1)
    (centre,) = model.latents(1, RED, psi=0)

    (cut,) = model.latents(1, RED, psi=0, cutoff=3)

    assert torch.equal(cut.w, torch.cat([centre.w[:3], untruncated.w[3:]]))


def test_without_masking_a_field_left_out_is_drawn_from_the_dataset(gallery):
    settings = tiny_settings(kimg=0, conditions=["style"], masking={"p": 0})
    train(settings, gallery.path, Path("model"), Path("reports"), False, torch.device("cpu"))
    model = impasto.load("model")
    styles = [{"style": style} for style in ("UNKNOWN", "Blue", "Red")]
    centre_of_each_style = pixels(model.generate([0, 0, 0], styles, psi=0))

    pictures = pixels(model.generate(range(600), psi=0))

    differences = np.abs(pictures[:, None] - centre_of_each_style).max(axis=(2, 3, 4))
    assert differences.min(axis=1).max() <= 1
    shares = np.bincount(differences.argmin(axis=1)) / 600
    assert shares == pytest.approx([1 / 24, 11 / 24, 12 / 24], abs=0.08)


def test_generation_and_help_import_only_what_they_need(model_folder):
    script = f"""
import sys, impasto.cli.main
assert not {{"torch", "numpy", "jinja2", "filelock", "platformdirs", "PIL", "scrapy", "dvc"}} & sys.modules.keys()
impasto.load({str(model_folder)!r}).generate([0], {{"tags": "tree"}})
import impasto_evaluation.evaluate, impasto_training.train
print(sorted({{"scrapy", "dvc", "sentence_transformers"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
