"""Fitting the number of PyTorch's threads to the cores that other programs leave free.

The threads of an operator wait for each other, and oneDNN's weight gradients do so by spinning, hundreds of times in
one call. If two of them must share a core, each such wait burns a whole time slice, and a training step takes tens of
times as long. No setting of OpenMP prevents that, so training runs no more threads than there are free cores.
"""

import logging
import math
import time
from dataclasses import dataclass
from functools import cache

import psutil
import torch

from impasto_core import cores

log = logging.getLogger("impasto")

# The load is averaged over at least this long. The first look is shorter, because training waits for it.
INTERVAL_SECONDS = 1.0
FIRST_INTERVAL_SECONDS = 0.15
# A core counts as free while other programs use no more than this share of it.
TOLERATED_LOAD = 0.3


@dataclass(frozen=True)
class Usage:
    """A reading of three clocks, in seconds."""

    wall: float
    own: float  # The CPU time of this process.
    busy: float  # The CPU time of all processes, on the cores that this one may use.

    @classmethod
    def now(cls) -> "Usage":
        """Read the clocks."""
        allowed = cores.allowed_cores()
        by_core = enumerate(psutil.cpu_times(percpu=True))
        busy = sum(times.user + times.nice + times.system for core, times in by_core if core in allowed)
        return cls(wall=time.monotonic(), own=time.process_time(), busy=busy)

    def others_load_since(self, earlier: "Usage") -> float:
        """Return how many cores other programs have kept busy since an earlier reading, on average."""
        others = (self.busy - earlier.busy) - (self.own - earlier.own)
        return max(0.0, others / (self.wall - earlier.wall))


class ThreadFitter:
    """Lowers the number of threads while other programs take cores, and raises it again when they stop."""

    def __init__(self) -> None:
        self._threads = torch.get_num_threads()
        self._most_threads = self._threads
        self._has_explained = False
        self._usage = Usage.now()
        time.sleep(FIRST_INTERVAL_SECONDS)
        self._refit()

    def fit(self) -> None:
        """Look at the load again, if that is due."""
        if time.monotonic() - self._usage.wall >= INTERVAL_SECONDS:
            self._refit()

    def _refit(self) -> None:
        if torch.get_num_threads() != self._threads:
            # The program has called `torch.set_num_threads` itself.
            self._most_threads = torch.get_num_threads()
        usage = Usage.now()
        free_cores = len(cores.allowed_cores()) - usage.others_load_since(self._usage)
        self._usage = usage

        wanted = min(self._most_threads, cores.usable_cores())
        self._threads = max(1, min(wanted, math.floor(free_cores + TOLERATED_LOAD)))
        if self._threads != torch.get_num_threads():
            torch.set_num_threads(self._threads)
        if self._threads < wanted and not self._has_explained:
            self._has_explained = True
            log.info(
                f"Other programs are using the processor, so for now this runs {self._threads} of {wanted} threads."
            )


def fit_threads() -> None:
    """Fit the number of threads to the free cores. Call this between the steps of a long computation; it is cheap.

    The number of threads affects how sums are rounded. OMP_NUM_THREADS fixes it, for runs that must repeat exactly.
    """
    if not cores.THREADS_ARE_CHOSEN:
        _fitter().fit()


@cache
def _fitter() -> ThreadFitter:
    return ThreadFitter()
