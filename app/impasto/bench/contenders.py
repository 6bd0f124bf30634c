"""Setting up several ways of doing one job, and timing them side by side."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from impasto.bench.base import Bench, OperatorPath, Row, scaled
from impasto.bench.memory import PeakMemory, release
from impasto.bench.timing import interleaved, operations_per_second
from impasto_training.hardware import dtype_name


@dataclass(frozen=True, eq=False)
class Contender:
    """One way of doing a job. `set_up` builds its networks, and returns the function that does a unit of the job."""

    name: str
    set_up: Callable[[], Callable[..., object]]
    dtype: torch.dtype | None = None  # None if it chooses its own number format.
    path: OperatorPath = nullcontext


@dataclass(frozen=True)
class Result:
    """What one contender took for a unit of the job."""

    seconds: float
    peak_gb: float | None


def our_contenders(bench: Bench, set_up: Callable[[torch.dtype], Callable[..., object]]) -> list[Contender]:
    """Return a contender for each of our number formats and paths through the operators."""
    return [
        Contender(name, partial(set_up, dtype), dtype, path)
        for dtype in bench.dtypes()
        for name, path in bench.paths().items()
    ]


def race(bench: Bench, contenders: list[Contender], cycle: int | None = None) -> dict[Contender, Result]:
    """Set up each contender and measure its memory, and then time them in turns.

    With a `cycle`, the unit is a training step. It takes the step's number, and is timed over that many steps.
    """
    runners = {}
    peaks = {}
    # Only the tuned path holds on to its memory between steps, so it is set up last.
    for contender in reversed(contenders):
        memory = PeakMemory(bench.device)
        runner = _Runner(contender, cycle)
        runner.warm_up()
        memory.reset()
        runner.warm_up()
        peaks[contender] = memory.added_gb()
        runners[contender] = runner

    seconds = interleaved(
        {contender: runners[contender] for contender in contenders}, bench.device, bench.settings.rounds
    )
    del runners, runner
    release(bench.device)
    return {contender: Result(seconds[contender] / (cycle or 1), peaks[contender]) for contender in contenders}


class _Runner:
    """A contender that has been set up. Calling it does one unit of the job, or one cycle of steps."""

    def __init__(self, contender: Contender, cycle: int | None) -> None:
        self._path = contender.path
        self._cycle = cycle
        self._next_step = 0
        with self._path():
            self._unit = contender.set_up()

    def warm_up(self) -> None:
        # Every phase of training is due at step 0.
        arguments: tuple[Any, ...] = () if self._cycle is None else (0,)
        with self._path():
            self._unit(*arguments)

    def __call__(self) -> None:
        with self._path():
            if self._cycle is None:
                self._unit()
                return
            for step in range(self._next_step, self._next_step + self._cycle):
                self._unit(step)
            self._next_step += self._cycle


def row_of(part: str, name: str, unit: str, results: Mapping[Contender, Result], per_second: float) -> Row:
    """Return the results as one row. `per_second` is how many of `unit` a second for a unit of the job comes to."""
    seconds = {contender.name: result.seconds for contender, result in results.items()}
    peaks = {contender.name: result.peak_gb for contender, result in results.items() if result.peak_gb is not None}
    return Row(part, name, unit, scaled(seconds, per_second), peaks)


def rows_by_dtype(
    bench: Bench,
    part: str,
    name: str,
    unit: str,
    results: Mapping[Contender, Result],
    per_second: float,
    operations: float,
) -> Iterator[Row]:
    """Yield a row for each number format, with the floor for a unit of the job that takes `operations`."""
    for dtype in bench.dtypes():
        own_results = {contender: result for contender, result in results.items() if contender.dtype in (dtype, None)}
        row = row_of(part, f"{name}, {dtype_name(dtype)}", unit, own_results, per_second)
        row.values["floor"] = per_second * operations / operations_per_second(bench.device, dtype)
        yield row
