"""Times whole training steps on random pictures, alone or interleaved with another implementation.

    python benchmarks/train_step.py [--resolution 64] [--against FILE]

FILE is Python that defines `make_step(arguments, conditions)` and returns a function of the step number.
"""

import argparse
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from impasto_dataset.build import build
from impasto_dataset.dataset import Dataset
from impasto_dataset.settings import DatasetSettings
from impasto_training.batches import Batches
from impasto_training.hardware import choose_device, keep_freed_memory
from impasto_training.loop import run_step
from impasto_training.recipe import R1_INTERVAL, StyleGanAda
from impasto_training.settings import AdaSettings, NetworkSettings, TrainSettings

Step = Callable[[int], object]


def random_dataset(resolution: int) -> Dataset:
    rng = np.random.default_rng(0)
    for number in range(64):
        folder = Path("images", f"class{number % 8}")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(resolution, resolution, 3), dtype=np.uint8)).save(
            folder / f"{number}.png"
        )
    return build(DatasetSettings(images="images", min_support=1, resolution=resolution), Path("dataset"))


def our_step(arguments: argparse.Namespace, dataset: Dataset, dtype: torch.dtype) -> Step:
    network = NetworkSettings(
        **{name: getattr(arguments, name) for name in ("channel_base", "channel_max", "w_dim")},
        z_dim=arguments.w_dim,
    )
    settings = TrainSettings(batch=arguments.batch, network=network, ada=AdaSettings(p=arguments.p, target=None))
    recipe = StyleGanAda(settings, dataset.schema, dataset.resolution, arguments.device, dtype).recipe()
    batches = Batches(dataset, dataset.schema, settings, arguments.device)
    return lambda step: run_step(recipe, batches.at(step), step)


def images_per_second(step: Step, cycle: int, arguments: argparse.Namespace) -> float:
    """One cycle of steps, which holds each lazy regulariser in its true share."""
    start = time.perf_counter()
    for number in range(cycle * R1_INTERVAL, (cycle + 1) * R1_INTERVAL):
        step(number)
    torch.get_device_module(arguments.device).synchronize()
    return R1_INTERVAL * arguments.batch / (time.perf_counter() - start)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    defaults = {
        "resolution": 64,
        "channel-base": 2048,
        "channel-max": 128,
        "w-dim": 512,
        "batch": 32,
        "cycles": 3,
    }
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--p", type=float, default=0.6, help="augmentation probability")
    parser.add_argument("--device", type=choose_device, default=choose_device())
    parser.add_argument("--against", type=lambda name: Path(name).absolute())
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        dataset = random_dataset(arguments.resolution)
        steps = {name: our_step(arguments, dataset, getattr(torch, name)) for name in ("float32", "bfloat16")}
        if arguments.against:
            steps["other"] = runpy.run_path(str(arguments.against))["make_step"](arguments, dataset.schema.width)
        for step in steps.values():
            step(0)
        cycles = [
            {name: images_per_second(step, n + 1, arguments) for name, step in steps.items()}
            for n in range(arguments.cycles)
        ]
    for name in steps:
        rates = [cycle[name] for cycle in cycles]
        ratio = f"  {statistics.median(c[name] / c['other'] for c in cycles):.2f}x" if arguments.against else ""
        print(f"{name:9}{statistics.median(rates):8.1f} img/s ({min(rates):.1f} to {max(rates):.1f}){ratio}")


if __name__ == "__main__":
    main()
