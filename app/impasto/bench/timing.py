"""Measuring time and memory, and the hardware's own limits."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import torch

Work = Callable[[], object]
SHORTEST_SECONDS = 0.2


@dataclass
class Row:
    """`values` are by path: tuned, plain, other, and the floor that the hardware sets. Lower is better."""

    part: str
    name: str
    unit: str
    values: dict[str, float]
    peak_gb: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        cells = []
        for path, value in self.values.items():
            ratio = f" ({value / self.values['tuned']:.2f}x)" if path != "tuned" else ""
            memory = f" in {self.peak_gb[path]:.1f} GB" if path in self.peak_gb else ""
            cells.append(f"{path} {f'{value:.0f}' if value >= 1000 else f'{value:.3g}'}{ratio}{memory}".ljust(18))
        return f"{self.part:11}{self.name:44}{self.unit:8}{'  '.join(cells)}".rstrip()


def seconds(work: Work, device: torch.device, times: int = 1) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(times):
        work()
    synchronize()
    return (time.perf_counter() - start) / times


def interleaved(
    works: dict[str, Work], device: torch.device, rounds: int, least: float = SHORTEST_SECONDS
) -> dict[str, float]:
    """Each work's median seconds. They take turns, so that a busy machine slows all alike."""
    found: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            once = seconds(work, device)
            found[name].append(once if once > least else seconds(work, device, min(int(least / once) + 1, 1000)))
    return {name: statistics.median(each) for name, each in found.items()}


def release(device: torch.device) -> None:
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def added_peak(device: torch.device, peaks: dict[str, float], name: str) -> Iterator[Callable[[], None]]:
    """Note the most memory that the block adds: reserved on a GPU, resident on Linux.

    It yields a function that forgets the peak so far, such as that of a library trying out algorithms.
    """

    def read(kind: str) -> int:
        if device.type == "cuda":
            return (torch.cuda.memory_reserved if kind == "VmRSS" else torch.cuda.max_memory_reserved)(device)
        return 1024 * int(re.findall(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    def forget() -> None:
        release(device)
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        elif is_known:
            Path("/proc/self/clear_refs").write_text("5")

    is_known = device.type == "cuda" or (device.type == "cpu" and Path("/proc/self/clear_refs").exists())
    forget()
    before = read("VmRSS") if is_known else 0
    yield forget
    if is_known:
        peaks[name] = (read("VmHWM") - before) / 1e9


@cache
def operations_per_second(device: torch.device, dtype: torch.dtype) -> float:
    """Of a large convolution or matrix product, whichever the libraries do faster."""
    side, n = (8192, 256) if device.type == "cuda" else (1024, 8)
    a, b = torch.randn(2, side, side, device=device, dtype=dtype)
    x, weight = (
        torch.randn(shape, device=device, dtype=dtype).permute(0, 3, 1, 2)
        for shape in [(n, 32, 32, 256), (256, 3, 3, 256)]
    )
    works: dict[str, Work] = {"product": lambda: a @ b, "convolution": lambda: torch.conv2d(x, weight, padding=1)}
    found = interleaved(works, device, 3, 0.03)
    return max(2 * side**3 / found["product"], 2 * x.numel() * 9 * 256 / found["convolution"])


@cache
def bytes_per_second(device: torch.device) -> float:
    """Of a large copy, counting what it reads and what it writes."""
    source, target = torch.randn(2, 2**28 if device.type == "cuda" else 2**25, device=device)
    return 2 * source.nbytes / interleaved({"copy": lambda: target.copy_(source)}, device, 3, 0.03)["copy"]
