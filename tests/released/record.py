"""Writes the files that the tests in this folder compare with. Run it with version 0.1.0 (commit 73db763) only.

    python tests/released/record.py tests/released

The results stand for what users already have on their disks, so they are never recorded again with later code.
"""

import csv
import hashlib
import json
import os
import shutil
import signal
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from safetensors import safe_open

TINY_NETWORK = {"z_dim": 8, "w_dim": 8, "channel_base": 128, "channel_max": 8}
TINY_LOGO = {"z_dim": 8, "width": 8, "critic_steps": 2, "generator_steps": 2}
LABELS = ["style", "genre", "emotion"]

# Augmentation is on from the first step and ADA moves quickly, so that a few steps exercise both.
PUBLISHED = {
    "recipe": "stylegan2-ada",
    "network": TINY_NETWORK,
    "ada": {"p": 0.5, "speed_kimg": 1},
    "mirror": True,
}
# The released `folder` preset, at a smaller size.
FOLDER_PRESET = {
    "recipe": "stylegan2-ada",
    "network": TINY_NETWORK | {"projection_layers": 0},
    "ada": {"p": 0.5, "speed_kimg": 1},
    "learning_rate": "auto",
    "r1_gamma": 1.0,
    "path_length_weight": 0,
    "style_mixing": 0.5,
    "ema_kimg": 2,
    "mismatch_weight": 1,
    "adherence_weight": 2,
    "variety_weight": 6,
    "feature_critic": {"weight": 1},
    "masking": {"p": 0.33, "varied": True},
}
# Each run's settings, and the pictures that one of its steps shows.
RUNS = {
    "stylegan2-ada": (PUBLISHED, 4),
    "stylegan2-ada-folder-preset": (FOLDER_PRESET, 4),
    "dcgan": ({"recipe": "dcgan", "logo": TINY_LOGO}, 4),
    "dcgan-lc": ({"recipe": "dcgan-lc", "logo": TINY_LOGO, "conditions": LABELS}, 4),
    "iwgan": ({"recipe": "iwgan", "logo": TINY_LOGO}, 8),
    "iwgan-lc": ({"recipe": "iwgan-lc", "logo": TINY_LOGO, "conditions": LABELS}, 8),
    "iwgan-ac": ({"recipe": "iwgan-ac", "logo": TINY_LOGO, "conditions": LABELS}, 8),
}
RECORDED_STEPS = (1, 2, 5)

PARAMS = """\
crawl: {paintings: 12, seed: 0}
dataset: {images: data/crawl, min_support: 2, resolution: 32}
train:
  recipe: stylegan2-ada
  kimg: 0.032
  batch: 4
  precision: float32
  mirror: true
  ada: {p: 0.5, speed_kimg: 1}
  network: {z_dim: 8, w_dim: 4, projection_layers: 1, channel_base: 128, channel_max: 4}
models:
  main: {}
  unmasked:
    conditions: [style, genre, emotion]
    masking: {p: 0}
  logo:
    recipe: iwgan-lc
    conditions: [style]
    logo: {z_dim: 8, width: 4, critic_steps: 2}
evaluate:
  samples: 12
  min_entry_support: 4
  adherence: {samples: 8}
  copies: {samples: 0}
  features: {extractor: dinov2-small, size: 28}
"""


def impasto(*arguments):
    """Run a command in this process."""
    from impasto.cli import main

    with mock.patch.object(sys, "argv", ["impasto", *map(str, arguments)]):
        try:
            main()
        except SystemExit as stopped:
            assert stopped.code in (0, 130), arguments


def layout(path):
    """Return a hash of the names and shapes of a file's tensors."""
    with safe_open(path, "np") as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    return hashlib.sha256(json.dumps(shapes, sort_keys=True).encode()).hexdigest()[:16]


def record_project():
    """Run every stage in the working directory, and leave the run of `main` interrupted on its way to 0.048 kimg."""
    from impasto_training.loop import Loop

    Path("params.yaml").write_text(PARAMS)
    impasto("crawl", "sample")
    impasto("dataset", "build", "--metrics", "metrics/dataset.json")
    # No program reads the contact sheet, and it would be the largest file.
    with Image.open("data/dataset/contact-sheet.png") as sheet:
        sheet.reduce(16).save("data/dataset/contact-sheet.png")
    for name in ("unmasked", "logo"):
        impasto("train", "--name", name)
        Path("models", name, "discriminator.safetensors").unlink()
    shutil.rmtree(".impasto/checkpoints")
    impasto("train", "--name", "main")

    # The answers are arbitrary. Nobody has looked at the pictures.
    impasto("review", "models/main", "--samples", 2)
    (answers,) = Path("reviews").glob("*/answers.csv")
    with answers.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    with answers.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:3], "yyn"[i % 3]] for i, row in enumerate(rows))])
    impasto("evaluate", "models/main")

    card = json.loads(Path("models/main/model.json").read_text())
    style = card["schema"]["fields"][0]["values"][0]
    tag = card["tags"]["tags"][0]
    impasto("generate", "models/main", "--seeds", 1, "-c", f"style={style}", "-c", f"tags={tag}", "--out", "pictures")
    impasto("generate", "models/main", "--seeds", 2, "--psi", 0.5, "--centre", "global", "--out", "pictures")
    impasto("generate", "models/unmasked", "--seeds", 3, "-c", f"style={style}", "--out", "pictures")
    impasto("generate", "models/logo", "--seeds", 4, "--out", "pictures")
    impasto("direction", "models/main", "warmer", "--from", "0-1", "--to", "2-3")
    impasto("shift", "models/main", 5, "--direction", "warmer", "--strengths", 1, "--out", "pictures/shifted")

    step = Loop.step

    def interrupted(loop, number):
        if number == 9:
            os.kill(os.getpid(), signal.SIGINT)
        return step(loop, number)

    with mock.patch.object(Loop, "step", interrupted), suppress(KeyboardInterrupt):
        impasto("train", "--name", "main", "--kimg", 0.048)
    next(Path(".impasto/checkpoints").glob("main-*/step-000000008.safetensors")).unlink()


def record_curves():
    """Train each recipe for a few steps. Every command ends with a row of curves.csv, and the next one resumes."""
    import impasto as api

    curves = {}
    for name, (settings, images_per_step) in RUNS.items():
        settings = settings | {"batch": 4, "seed": 3, "precision": "float32"}
        Path("params.yaml").write_text(json.dumps({"train": settings, "models": {name: {}}}))
        for steps in RECORDED_STEPS:
            impasto("train", "--name", name, "--kimg", steps * images_per_step / 1000)
        with Path("reports", name, "training/curves.csv").open() as file:
            rows = [{column: float(value) for column, value in row.items()} for row in csv.DictReader(file)]
        pictures = np.stack(api.load(f"models/{name}").generate(range(2), psi=1))
        curves[name] = {
            "settings": settings,
            "rows": rows,
            "mean_colours": pictures.mean(axis=(1, 2)).round(2).tolist(),
            "layouts": {part: layout(f"models/{name}/{part}.safetensors") for part in ("generator", "discriminator")},
        }
    return curves


def main(out):
    """Write `project/`, `resumed.safetensors` and `curves.json` under `out`."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        record_project()
        unwanted = shutil.ignore_patterns(".lock", "samples-*.png")
        shutil.copytree(".", out / "project", ignore=shutil.ignore_patterns(".impasto", "reports"))
        # Git would ignore a folder called .impasto.
        shutil.copytree(".impasto/checkpoints", out / "project/state/checkpoints", ignore=unwanted)
        impasto("train", "--name", "main", "--kimg", 0.048)
        shutil.copyfile("models/main/generator.safetensors", out / "resumed.safetensors")
        (out / "curves.json").write_text(json.dumps(record_curves(), indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
