"""What every part of the benchmark is given, and the rows that it gives back."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch

from impasto.bench.settings import BenchSettings
from impasto_training.hardware import choose_dtype
from impasto_training.ops import reference_path
from impasto_training.settings import Precision

# Entering one of these selects the kernels or their references.
OperatorPath = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Bench:
    """One run of the benchmark. `other` holds what the file of `--against` defines, by name."""

    settings: BenchSettings
    device: torch.device
    other: Mapping[str, Any] = field(default_factory=dict)

    @property
    def on_gpu(self) -> bool:
        """Whether the device is a CUDA GPU, which gets larger workloads."""
        return self.device.type == "cuda"

    def dtypes(self) -> list[torch.dtype]:
        """Return the number formats to time. By default that is training's, and on a CPU float32 as well."""
        precisions: tuple[Precision, ...] = self.settings.precisions
        if not precisions:
            precisions = ("auto", "float32") if self.device.type == "cpu" else ("auto",)
        return list(dict.fromkeys(choose_dtype(precision, self.device) for precision in precisions))

    def paths(self) -> dict[str, OperatorPath]:
        """Return the paths through the operators that are to be timed, by name."""
        paths: dict[str, OperatorPath] = {"tuned": nullcontext}
        if self.settings.plain:
            paths["plain"] = reference_path
        return paths


@dataclass
class Row:
    """One line of the results. Lower values are better, and each is printed with its ratio to the first.

    The usual keys of `values` are `tuned` for Impasto as it runs, `plain`, `other` for the file of `--against`, and
    `floor` for the least that the hardware allows. `peak_gb` has the same keys, where memory was measured.
    """

    part: str
    name: str
    unit: str
    values: dict[str, float]
    peak_gb: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        cells = "  ".join(self._cell(key).ljust(18) for key in self.values)
        return f"{self.part:11}{self.name:44}{self.unit:8}{cells}".rstrip()

    def _cell(self, key: str) -> str:
        value = self.values[key]
        first_key = next(iter(self.values))
        text = f"{key} {value:.0f}" if value >= 1000 else f"{key} {value:.3g}"
        if key != first_key:
            text += f" ({value / self.values[first_key]:.2f}x)"
        if key in self.peak_gb:
            text += f" in {self.peak_gb[key]:.1f} GB"
        return text


def scaled(values: Mapping[str, float], factor: float) -> dict[str, float]:
    """Return the values in another unit."""
    return {key: value * factor for key, value in values.items()}
