"""What a user sees of a run: curves for `dvc plots`, and grids of fixed samples."""

import csv
import math
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from impasto_core.files import staged
from impasto_dataset.sheets import sheet
from impasto_training.engine.batches import Batches
from impasto_training.engine.recipe import Numbers
from impasto_training.errors import Diverged
from impasto_training.generator import Generator, sample

GRID_ROWS, GRID_COLUMNS = 4, 8


class Monitor:
    """Grids are kept in `state` and copied to `reports`, which DVC empties before a run resumes."""

    def __init__(self, state: Path, reports: Path, batches: Batches, rows: list[dict[str, float]]) -> None:
        self.state, self.reports, self.rows = state, reports, rows
        self._pending: dict[str, list[torch.Tensor]] = defaultdict(list)
        self._synthetic = batches.dataset.manifest.synthetic
        rng = np.random.default_rng(0)
        items = rng.integers(len(batches.dataset), size=GRID_ROWS * GRID_COLUMNS)
        self._c = torch.from_numpy(batches.table.draw(items, rng))

    def publish(self, seen: int) -> None:
        """Make `reports` show this run up to `seen` images, and no other run."""
        self.reports.mkdir(parents=True, exist_ok=True)
        for stale in self.reports.glob("samples-*.png"):
            stale.unlink()
        for grid in self.state.glob("samples-*.png"):
            if int(grid.stem.removeprefix("samples-")) <= seen:
                shutil.copyfile(grid, self.reports / grid.name)
        self._write_curves()

    def record(self, numbers: Numbers) -> None:
        for name, value in numbers.items():
            self._pending[name].append(value)

    def check(self) -> dict[str, float]:
        """The means since the last row, which must be finite."""
        means = {name: float(f"{torch.stack(values).mean():.5g}") for name, values in self._pending.items()}
        if broken := [name for name, mean in means.items() if not math.isfinite(mean)]:
            raise Diverged(f"{broken[0]} is no longer finite. A lower `learning_rate` helps")
        return means

    def add_row(self, seen: int) -> dict[str, float]:
        """A phase that has not run since the last row keeps its value."""
        means = self.check()
        self._pending.clear()
        self.rows.append({"kimg": 0.0, **(self.rows[-1] if self.rows else {}), **means} | {"kimg": seen / 1000})
        self._write_curves()
        return self.rows[-1]

    def _write_curves(self) -> None:
        with staged(self.reports / "curves.csv") as partial, partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(self.rows[-1]) if self.rows else ["kimg"], lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows)

    def add_grid(self, generator: Generator, seen: int) -> None:
        pixels = sample(generator, generator.prior.for_seeds(range(len(self._c))), self._c)
        rows = [("", row) for row in np.split(pixels, GRID_ROWS)]
        cell = min(max(generator.resolution, 64), 256)
        name = f"samples-{seen:09d}.png"
        with staged(self.state / name) as partial:
            sheet(rows, f"After {seen / 1000:g} kimg", self._synthetic, cell).save(partial)
        shutil.copyfile(self.state / name, self.reports / name)
