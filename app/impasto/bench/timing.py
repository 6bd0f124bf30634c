"""Measuring time, and the limits that the hardware sets on it."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

import torch

Work = Callable[[], object]
Key = TypeVar("Key")

# Work that takes less than this is repeated, up to a limit, so that the clock's noise does not count.
SHORTEST_SECONDS = 0.2
MOST_REPEATS = 1000


def interleaved(
    works: Mapping[Key, Work], device: torch.device, rounds: int, shortest_seconds: float = SHORTEST_SECONDS
) -> dict[Key, float]:
    """Return each work's median seconds over `rounds`. The works take turns, so that a busy machine slows all alike."""
    measured: dict[Key, list[float]] = {key: [] for key in works}
    for _ in range(rounds):
        for key, work in works.items():
            seconds = _seconds_for_one(work, device, repeats=1)
            if seconds <= shortest_seconds:
                repeats = min(int(shortest_seconds / seconds) + 1, MOST_REPEATS)
                seconds = _seconds_for_one(work, device, repeats)
            measured[key].append(seconds)
    return {key: statistics.median(times) for key, times in measured.items()}


def _seconds_for_one(work: Work, device: torch.device, repeats: int) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    synchronize()
    return (time.perf_counter() - start) / repeats


@cache
def operations_per_second(device: torch.device, dtype: torch.dtype) -> float:
    """Return the rate of a large matrix product or a large convolution, whichever PyTorch's libraries do faster."""
    is_gpu = device.type == "cuda"
    side = 8192 if is_gpu else 1024
    batch = 256 if is_gpu else 8
    channels = 256
    left, right = torch.randn(2, side, side, device=device, dtype=dtype)
    x = torch.randn(batch, 32, 32, channels, device=device, dtype=dtype).permute(0, 3, 1, 2)
    weight = torch.randn(channels, 3, 3, channels, device=device, dtype=dtype).permute(0, 3, 1, 2)

    works: dict[str, Work] = {
        "product": lambda: left @ right,
        "convolution": lambda: torch.conv2d(x, weight, padding=1),
    }
    operations = {"product": 2 * side**3, "convolution": 2 * x.numel() * 9 * channels}
    seconds = interleaved(works, device, rounds=3, shortest_seconds=0.03)
    return max(operations[name] / seconds[name] for name in works)


@cache
def bytes_per_second(device: torch.device) -> float:
    """Return the rate of a large copy, counting both what it reads and what it writes."""
    length = 2**28 if device.type == "cuda" else 2**25
    source, target = torch.randn(2, length, device=device)
    seconds = interleaved({"copy": lambda: target.copy_(source)}, device, rounds=3, shortest_seconds=0.03)
    return (source.nbytes + target.nbytes) / seconds["copy"]
