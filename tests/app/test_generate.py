import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import impasto
from impasto_training.train import train
from makers import tiny_settings


@pytest.fixture
def model(model_folder):
    return impasto.load(model_folder, "cpu")


def pixels(pictures):
    return np.array([np.asarray(picture) for picture in pictures], int)


def test_samples_follow_their_conditions(model):
    red, blue, mixed = (
        pixels(model.generate(range(16), {"style": style})).mean(axis=(0, 1, 2))
        for style in ("Red", "blue", "Red:1,Blue:1")
    )
    assert red[0] > red[2] + 60
    assert blue[2] > blue[0] + 60
    assert blue[0] < mixed[0] < red[0]


def test_a_seed_gives_the_same_picture_whatever_the_batch(model):
    conditions = [
        {"style": "Red", "emotion": {"awe": 0.4, "fear": 0.6}},
        {"tags": ["tree", "a new tag"]},
        {},
    ] * 13
    together = pixels(model.generate(range(39), conditions))
    for seed in (0, 1, 38):
        assert np.abs(pixels(model.generate(seed, conditions[seed])) - together[seed]).max() <= 1
    assert np.abs(together[0] - together[3]).max() > 1


def test_psi_zero_is_each_conditions_own_centre_of_mass(model):
    a, b, c = pixels(model.generate([1, 2, 3], [{"style": "Red"}, {"style": "Red"}, {"style": "Blue"}], psi=0))
    assert np.abs(a - b).max() <= 1
    generator, blue = model.generator, model.schema.join(model.schema.parts({"style": "Blue"}, None), 20_000)
    w = generator.map(generator.prior.sample(20_000, torch.Generator().manual_seed(5)), torch.from_numpy(blue))
    expected = (generator.synthesize(w.mean(dim=0, keepdim=True))[0].permute(1, 2, 0) * 127.5 + 127.5).clamp(0, 255)
    assert np.abs(c - expected.numpy()).mean() < 2 < np.abs(a - c).mean()


def test_without_masking_a_field_left_out_is_drawn_from_the_dataset(gallery):
    settings = tiny_settings(kimg=0, conditions=["style"], masking={"p": 0})
    train(settings, gallery.path, Path("m"), Path("reports"), False, torch.device("cpu"))
    model = impasto.load("m")
    options = pixels(model.generate([0] * 3, [{"style": style} for style in ("UNKNOWN", "Blue", "Red")], psi=0))
    errors = np.abs(pixels(model.generate(range(600), psi=0))[:, None] - options).max(axis=(2, 3, 4))
    assert errors.min(axis=1).max() <= 1
    assert np.bincount(errors.argmin(axis=1)) / 600 == pytest.approx([1 / 24, 11 / 24, 12 / 24], abs=0.08)


def test_the_command_writes_the_pictures_of_the_api(cli, model, model_folder):
    cli(
        "generate",
        model_folder,
        "--seeds",
        "0-1,7",
        "-c",
        "style=Red:70,Blue:30",
        "-c",
        "tags=tree",
        "--out",
        "out",
    )
    paths = sorted(Path("out").iterdir())
    assert [path.name for path in paths] == ["seed0000.png", "seed0001.png", "seed0007.png"]
    expected = model.generate([0, 1, 7], {"style": {"Red": 0.7, "Blue": 0.3}, "tags": "tree"})
    assert np.abs(pixels(map(Image.open, paths)) - pixels(expected)).max() <= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-c", "style=Rde"], "Choose from: Blue, Red"),
        (["-c", "style=Green"], "became UNKNOWN"),
        (["-c", "style"], "FIELD=VALUE"),
        (["-c", "style=Red", "-c", "Style=Blue"], "twice"),
        (["--seeds", "7-0"], "rising range"),
        (["--seeds", "0-9999999999"], "at most"),
        (["--seeds", "9999999999"], "whole numbers"),
        (["--psi", "nan"], "psi"),
        (["--cutoff", "-1"], "cutoff"),
        (["--device", "abacus"], "cannot be used"),
    ],
)
def test_a_mistake_gets_a_message_and_no_files(arguments, message, cli, model_folder):
    assert message in cli("generate", model_folder, "--out", "out", *arguments, status=2)
    assert not Path("out").exists()


def test_generation_and_help_import_only_what_they_need(model_folder):
    script = f"""
import sys, impasto.cli.main
assert not {{"torch", "numpy", "jinja2", "filelock", "platformdirs", "PIL", "scrapy", "dvc"}} & sys.modules.keys()
impasto.load({str(model_folder)!r}).generate([0], {{"tags": "tree"}})
import impasto_evaluation.evaluate, impasto_training.train
print(sorted({{"scrapy", "dvc", "sentence_transformers"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
