"""Running the parts of the benchmark, on random data."""

import platform
import runpy
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import torch

from impasto.bench import commands, data, generation, kernels, training
from impasto.bench.base import Bench, Row
from impasto.bench.settings import BenchSettings, Part
from impasto_core.cores import usable_cores
from impasto_core.errors import ImpastoError
from impasto_training.hardware import device_name, keep_freed_memory
from impasto_training.threads import fit_threads

PARTS: dict[Part, Callable[[Bench], Iterator[Row]]] = {
    "parity": kernels.parity_rows,
    "kernels": kernels.speed_rows,
    "training": training.training_rows,
    "generation": generation.generation_rows,
    "dataset": data.dataset_rows,
    "metrics": data.metric_rows,
    "recipes": training.recipe_rows,
    "commands": commands.command_rows,
}
# The functions that the file of `--against` may define.
COMPARABLE_PARTS = ("training", "generation", "commands")


def machine(device: torch.device) -> dict[str, object]:
    """Describe the hardware and software on which the figures are measured."""
    return {
        "device": device_name(device),
        "cores": usable_cores(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }


def run(settings: BenchSettings, device: torch.device) -> Iterator[Row]:
    """Yield each row as soon as it is measured. The work is done in a temporary folder, which leaves no trace."""
    other = _load_other(settings.against) if settings.against else {}
    bench = Bench(settings, device, other)
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for part in dict.fromkeys(settings.parts):
            fit_threads()
            yield from PARTS[part](bench)


def _load_other(path: Path) -> dict[str, Any]:
    definitions = runpy.run_path(str(path))
    other = {name: definitions[name] for name in COMPARABLE_PARTS if name in definitions}
    if not other:
        raise ImpastoError(f"{path} defines none of the functions {', '.join(COMPARABLE_PARTS)}.")
    return other
