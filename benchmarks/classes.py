"""Times `impasto evaluate` as the number of classes grows, and reports its peak memory.

    python benchmarks/classes.py 1250 2500 5000

Each class has four pictures of noise, which is the least that gives it an intra-distance and a place in the probe. The
model is untrained, and mean colours stand in for the feature network, whose cost does not depend on the classes.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

import impasto
from impasto_evaluation.evaluate import evaluate_model
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.settings import EvaluateSettings

PICTURES_PER_CLASS = 4
PARAMS = """
dataset: {images: images.zip, resolution: 32, min_support: 1}
train: {recipe: stylegan2-ada, kimg: 0, network: {z_dim: 8, w_dim: 16, channel_base: 128, channel_max: 16}}
"""
SETTINGS = {"samples": 5000, "min_entry_support": 4, "adherence": {"samples": 0}, "copies": {"samples": 0}}


def make_project(class_count: int) -> None:
    """Write a dataset and an untrained model to the working directory."""
    rng = np.random.default_rng(0)
    with zipfile.ZipFile("images.zip", "w") as archive:
        for number in range(class_count * PICTURES_PER_CLASS):
            picture = Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8))
            with archive.open(f"class-{number % class_count}/{number}.png", "w") as file:
                picture.save(file, "PNG")
    Path("params.yaml").write_text(PARAMS)
    impasto.build()
    impasto.train()


def patch_colours(images: torch.Tensor) -> torch.Tensor:
    """Return the mean colours of 8 by 8 patches, as 192 features."""
    return F.adaptive_avg_pool2d(images.float(), 8).flatten(1)


def measure() -> tuple[float, float]:
    """Evaluate the working directory's model, and return the processor's seconds and the peak memory in GB."""
    start = time.process_time()
    with patch.object(Extractor, "network", staticmethod(patch_colours)):
        evaluate_model(Path("models/main"), Path("data/dataset"), EvaluateSettings(**SETTINGS), torch.device("cpu"))
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    """Measure each number of classes in a new process, so that each has a peak of its own."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("classes", type=int, nargs="+")
    for class_count in parser.parse_args().classes:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            make_project(class_count)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, gigabytes = process.submit(measure).result()
        print(f"{class_count:6,} classes {seconds:6.1f} s {gigabytes:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
