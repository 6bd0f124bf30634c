"""Timing whole commands as a user waits for them, from the start of the process to its end."""

import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from impasto.bench import workloads
from impasto.bench.base import Bench, Row
from impasto_core.errors import ImpastoError
from impasto_training.hardware import choose_dtype
from impasto_training.ops import has_kernels

# No command that needs PyTorch can be faster than this one.
IMPORT_TORCH = (sys.executable, "-c", "import torch")
SAMPLING_SECONDS = 0.01


@dataclass(frozen=True)
class Sizes:
    """How much work each command is given."""

    resolution: int
    pictures: int  # In the dataset.
    kimg: float
    samples: int
    inversion_steps: int
    video_seconds: int


CPU_SIZES = Sizes(resolution=32, pictures=256, kimg=2, samples=500, inversion_steps=100, video_seconds=5)
GPU_SIZES = Sizes(resolution=256, pictures=256, kimg=10, samples=10_000, inversion_steps=300, video_seconds=20)


class Command(NamedTuple):
    """One of Impasto's commands. `work` describes its size for the row's name."""

    name: str
    work: str
    arguments: list[object]


class Cost(NamedTuple):
    """What one process took. Its memory is the host's."""

    seconds: float
    peak_gb: float


def command_rows(bench: Bench) -> Iterator[Row]:
    """Time `train`, and then `evaluate`, `generate`, `invert` and `video` on its model, with default settings."""
    sizes = GPU_SIZES if bench.on_gpu else CPU_SIZES
    resolution = max(bench.settings.resolutions, default=sizes.resolution)
    dataset = workloads.random_dataset(resolution, sizes.pictures).path.absolute()
    images = workloads.write_random_pictures(resolution, sizes.pictures).absolute()
    target = min(images.glob("*/*"))
    model = Path("timed-model").absolute()
    # The kernels are built now, because a user waits for that only once.
    for precision in ("auto", "float32"):
        has_kernels(bench.device, choose_dtype(precision, bench.device))

    others = {}
    if "commands" in bench.other:
        case = vars(sizes) | {"resolution": resolution, "images": images, "target": target, "device": bench.device}
        others = bench.other["commands"](**case)

    for command in _commands(sizes, dataset, model, target):
        lines = {"tuned": [sys.executable, "-m", "impasto", command.name, *command.arguments, "--device", bench.device]}
        if command.name in others:
            lines["other"] = others[command.name]
        lines["floor"] = list(IMPORT_TORCH)

        costs: dict[str, list[Cost]] = {key: [] for key in lines}
        for _ in range(bench.settings.rounds):
            for key, line in lines.items():
                # In a new working directory, a command has no run to resume and no cached features.
                with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
                    costs[key].append(_run(line, Path(scratch)))
                    if command.name == "train" and not model.exists():
                        shutil.copytree(Path(scratch, "model"), model)
        seconds = {key: statistics.median(cost.seconds for cost in costs[key]) for key in lines}
        peaks = {key: max(cost.peak_gb for cost in costs[key]) for key in lines}
        yield Row("commands", f"{command.name}, {command.work}, {resolution} px", "s", seconds, peaks)


def _commands(sizes: Sizes, dataset: Path, model: Path, target: Path) -> list[Command]:
    return [
        Command("train", f"{sizes.kimg:g} kimg", ["--dataset", dataset, "--kimg", sizes.kimg, "--out", "model"]),
        Command("evaluate", f"{sizes.samples} samples", [model, "--dataset", dataset, "--samples", sizes.samples]),
        Command("generate", "one picture", [model, "--seeds", 0, "--out", "pictures"]),
        Command("invert", f"{sizes.inversion_steps} steps", [model, target, "--steps", sizes.inversion_steps]),
        Command("video", f"{sizes.video_seconds} s", [model, 0, 1, "--seconds", sizes.video_seconds, "--out", "a.mp4"]),
    ]


def _run(line: Sequence[object], folder: Path) -> Cost:
    """Run a command line in `folder`, and raise an ImpastoError with its output if it fails."""
    words = [str(word) for word in line]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.perf_counter()
        process = psutil.Popen(words, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        peak_bytes = 0
        # The system's own record of a child's peak starts at the size of its parent, so the child is sampled.
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(SAMPLING_SECONDS)
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            output.seek(0)
            raise ImpastoError(f"`{shlex.join(words)}` failed:\n{output.read()[-2000:]}")
    return Cost(seconds, peak_bytes / 1e9)
