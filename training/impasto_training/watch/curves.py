"""The curves of a run: the means of the numbers that its steps log."""

import math
from collections import defaultdict
from typing import Any

import torch

from impasto_training.engine.recipe import Numbers
from impasto_training.errors import Diverged
from impasto_training.watch.observer import Row


def rounded(value: float) -> float:
    """Round to the five digits that are worth storing."""
    return float(f"{value:.5g}")


class Curves:
    """Gathers each step's numbers on the device, and averages them into `rows`, after those in `notes`."""

    def __init__(self, notes: dict[str, Any]) -> None:
        self.rows: list[Row] = notes.get("curves", [])
        self._score_names = set(notes.get("score_names", ()))
        self._pending: dict[str, list[torch.Tensor]] = defaultdict(list)

    def notes(self) -> dict[str, Any]:
        """Return what a checkpoint must keep of the curves."""
        return {"curves": self.rows, "score_names": sorted(self._score_names)}

    def record(self, numbers: Numbers) -> None:
        """Take one step's numbers, without waiting for the device."""
        for name, value in numbers.items():
            self._pending[name].append(value)

    def check(self) -> dict[str, float]:
        """Return the means since the last row, or raise `Diverged` if one is not finite."""
        means = {name: rounded(float(torch.stack(values).mean())) for name, values in self._pending.items()}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise Diverged(f"{name} is no longer finite. A lower `learning_rate` helps")
        return means

    def add_row(self, images_seen: int, scores: dict[str, float]) -> Row:
        """End a row. A lazy phase that has not run since the last row keeps its numbers, but scores are not kept."""
        self._score_names |= scores.keys()
        last_row = self.rows[-1] if self.rows else {}
        row = {name: value for name, value in last_row.items() if name not in self._score_names}
        row |= self.check() | scores | {"kimg": images_seen / 1000}
        self._pending.clear()
        self.rows.append(row)
        return row
