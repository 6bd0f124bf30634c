"""The dataset build and the Fréchet distances, beside the usual way of doing each."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from impasto.bench.settings import BenchSettings
from impasto.bench.timing import Row, Work, interleaved
from impasto_core.state import STATE
from impasto_dataset.build.stage import build
from impasto_dataset.settings import DatasetSettings
from impasto_evaluation.metrics.distances import distance

CPU = torch.device("cpu")
PICTURES, SIZE = 96, (1800, 1380)
REAL, GENERATED, WIDTH = 240, 150, 2048


def dataset_rows(settings: BenchSettings, device: torch.device, other: object) -> Iterator[Row]:
    """The plain path decodes each JPEG in full, resizes it and writes a PNG, in one thread."""
    rng, folder = np.random.default_rng(0), Path("jpegs")
    folder.mkdir()
    for number in range(PICTURES):
        coarse = Image.fromarray(rng.integers(256, size=(SIZE[1] // 12, SIZE[0] // 12, 3), dtype=np.uint8))
        coarse.resize(SIZE, Image.Resampling.BILINEAR).save(folder / f"{number}.jpg")

    def tuned() -> None:
        shutil.rmtree(STATE / "images", ignore_errors=True)
        build(DatasetSettings(images=folder, resolution=256), Path("built"))

    def plain() -> None:
        for path in folder.iterdir():
            with Image.open(path) as image:
                image.resize((256, 256), Image.Resampling.LANCZOS).save("plain.png", compress_level=0)

    works: dict[str, Work] = {"tuned": tuned} | ({"plain": plain} if settings.plain else {})
    yield Row("dataset", f"{PICTURES} large JPEGs to 256 px", "s", interleaved(works, CPU, settings.rounds))


def metric_rows(settings: BenchSettings, device: torch.device, other: object) -> Iterator[Row]:
    """One condition of a typical size. The plain path takes the eigenvalues of the covariances' product."""
    real, fake = np.split(np.random.default_rng(0).random((REAL + GENERATED, WIDTH), np.float32), [REAL])

    def plain() -> float:
        a, b = np.cov(real.T), np.cov(fake.T)
        roots = np.sqrt(np.linalg.eigvals(a @ b).real.clip(0)).sum()
        return np.square(real.mean(0) - fake.mean(0)).sum() + a.trace() + b.trace() - 2 * roots

    works: dict[str, Work] = {"tuned": lambda: distance(real, fake)} | ({"plain": plain} if settings.plain else {})
    found = interleaved(works, CPU, settings.rounds)
    yield Row(
        "metrics", f"Fréchet distance, {REAL} and {GENERATED} of {WIDTH}", "ms", {k: 1000 * v for k, v in found.items()}
    )
