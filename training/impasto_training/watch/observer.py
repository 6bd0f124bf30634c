"""The interface through which later packages, and users' scripts, measure and display a run."""

from collections.abc import Callable
from pathlib import Path

import torch

from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Schema
from impasto_training.engine.budget import Progress

# One row of the curves: `kimg`, the mean of each logged number since the row before, and at a snapshot its scores.
Row = dict[str, float]
# Draws the averaged generator's untruncated picture for each row of c [N, width]. Row i always gets the seed i.
Sampler = Callable[[Floats], Pixels]


class Observer:
    """Is told how a run goes. Every method does nothing, so a subclass overrides only those that it needs.

    Observers run in the first process alone, and cannot change the run. With several devices they are pickled, so
    they should load what they need in `begin` or later.
    """

    def begin(self, dataset: Dataset, schema: Schema, device: torch.device) -> None:
        """Forget any earlier run. All rows and grids that a resumed run already has are shown again next."""

    def measure(self, sample: Sampler, progress: Progress) -> dict[str, float]:
        """Return scores of a snapshot by name. The one called `distance` decides which snapshot is the best."""
        return {}

    def show_rows(self, rows: list[Row]) -> None:
        """Take the next rows of the curves."""

    def show_grids(self, grids: dict[int, Path]) -> None:
        """Take all the sample grids that the run keeps now, as PNG files by the number of pictures seen."""

    def end(self) -> None:
        """Finish, whether the run is complete, was stopped or has failed."""
