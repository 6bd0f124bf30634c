"""Timing the tuned path beside the plain one, on random data."""

import os
import platform
import runpy
import tempfile
from collections.abc import Iterator
from contextlib import chdir

import torch

from impasto.bench import data, kernels, networks
from impasto.bench.settings import BenchSettings
from impasto.bench.timing import Row
from impasto_core.errors import ImpastoError
from impasto_training.hardware import device_name, keep_freed_memory

PARTS = {
    "parity": kernels.parity_rows,
    "kernels": kernels.speed_rows,
    "training": networks.training_rows,
    "generation": networks.generation_rows,
    "dataset": data.dataset_rows,
    "metrics": data.metric_rows,
}


def machine(device: torch.device) -> dict[str, object]:
    return {
        "device": device_name(device),
        "cores": os.cpu_count(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }


def run(settings: BenchSettings, device: torch.device) -> Iterator[Row]:
    """It works in a folder of its own, so it neither uses nor leaves caches."""
    other = runpy.run_path(str(settings.against)) if settings.against else {}
    if settings.against and not other.keys() & {"training", "generation"}:
        raise ImpastoError(f"{settings.against} defines neither `training` nor `generation`.")
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for part in settings.parts:
            yield from PARTS[part](settings, device, other.get(part))
