"""Timing the dataset build and the Fréchet distance, each beside the usual way of doing it."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from impasto.bench.base import Bench, Row, scaled
from impasto.bench.timing import Work, interleaved
from impasto_dataset.build.stage import build
from impasto_dataset.settings import DatasetSettings, Resolution
from impasto_evaluation.metrics.distances import distance

CPU = torch.device("cpu")

# The JPEGs are as large as a typical picture on WikiArt.
JPEG_COUNT = 96
JPEG_WIDTH = 1800
JPEG_HEIGHT = 1380
BUILT_SIDE: Resolution = 256

# One condition of a typical size, in Inception's features.
REAL_COUNT = 240
GENERATED_COUNT = 150
FEATURE_WIDTH = 2048


def dataset_rows(bench: Bench) -> Iterator[Row]:
    """Time a build from large JPEGs. The plain path decodes, resizes and writes one picture after another."""
    folder = _write_jpegs()

    def tuned() -> None:
        # In a new working directory, the build finds nothing in its cache.
        with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch, chdir(scratch):
            build(DatasetSettings(images=folder, resolution=BUILT_SIDE), Path("built"))

    def plain() -> None:
        for path in folder.iterdir():
            with Image.open(path) as image:
                image.resize((BUILT_SIDE, BUILT_SIDE), Image.Resampling.LANCZOS).save("plain.png", compress_level=0)

    yield Row("dataset", f"{JPEG_COUNT} large JPEGs to {BUILT_SIDE} px", "s", _seconds(bench, tuned, plain))


def _write_jpegs() -> Path:
    folder = Path("jpegs").absolute()
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(JPEG_COUNT):
        # Enlarged noise compresses about as well as a painting.
        coarse = rng.integers(256, size=(JPEG_HEIGHT // 12, JPEG_WIDTH // 12, 3), dtype=np.uint8)
        picture = Image.fromarray(coarse).resize((JPEG_WIDTH, JPEG_HEIGHT), Image.Resampling.BILINEAR)
        picture.save(folder / f"{number}.jpg")
    return folder


def metric_rows(bench: Bench) -> Iterator[Row]:
    """Time one Fréchet distance. The plain path takes the eigenvalues of the covariances' product."""
    rng = np.random.default_rng(0)
    real = rng.random((REAL_COUNT, FEATURE_WIDTH), np.float32)
    fake = rng.random((GENERATED_COUNT, FEATURE_WIDTH), np.float32)

    def plain() -> float:
        real_covariance = np.cov(real.T)
        fake_covariance = np.cov(fake.T)
        eigenvalues = np.linalg.eigvals(real_covariance @ fake_covariance).real.clip(0)
        mean_term = np.square(real.mean(axis=0) - fake.mean(axis=0)).sum()
        return mean_term + real_covariance.trace() + fake_covariance.trace() - 2 * np.sqrt(eigenvalues).sum()

    seconds = _seconds(bench, lambda: distance(real, fake), plain)
    name = f"Fréchet distance, {REAL_COUNT} and {GENERATED_COUNT} of {FEATURE_WIDTH}"
    yield Row("metrics", name, "ms", scaled(seconds, 1000))


def _seconds(bench: Bench, tuned: Work, plain: Work) -> dict[str, float]:
    works = {"tuned": tuned, "plain": plain} if bench.settings.plain else {"tuned": tuned}
    return interleaved(works, CPU, bench.settings.rounds)
