"""Grids of the same samples at each snapshot, and how varied those samples are."""

from pathlib import Path

import numpy as np

from impasto_core.files import staged
from impasto_dataset.images import Pixels
from impasto_dataset.sheets import sheet
from impasto_training.engine.batches import Batches
from impasto_training.storage.snapshots import thinned
from impasto_training.watch.observer import Sampler

ROWS = 4
COLUMNS = 8
# A sample is drawn at its own size, within these limits.
MIN_CELL = 64
MAX_CELL = 256
# This many of the newest grids are kept, and ever fewer of the older ones.
NEWEST_KEPT = 12
# Variety is measured at this size, where only layout and colours remain.
LAYOUT_SIDE = 8
PATTERN = f"samples-{'[0-9]' * 9}.png"


def grid_name(images_seen: int) -> str:
    """Return the file name of the grid that was drawn after `images_seen` pictures."""
    return f"samples-{images_seen:09d}.png"


def grids_in(folder: Path) -> dict[int, Path]:
    """Return the grids in `folder` by the number of pictures seen, in order."""
    return {int(path.stem.removeprefix("samples-")): path for path in sorted(folder.glob(PATTERN))}


def spread(pixels: Pixels) -> float:
    """Return how much pictures [N, H, W, 3] differ in layout and colours, as a standard deviation of their levels."""
    count, side, _, _ = pixels.shape
    cell = side // LAYOUT_SIDE
    layouts = pixels.reshape(count, LAYOUT_SIDE, cell, LAYOUT_SIDE, cell, 3).mean(axis=(2, 4))
    return float(np.sqrt(layouts.var(axis=0).mean()))


class Grids:
    """Draws a run's grids into its state `folder`. They take the conditions of some fixed real pictures."""

    def __init__(self, folder: Path, batches: Batches) -> None:
        self.folder = folder
        rng = np.random.default_rng(0)
        items = rng.integers(len(batches.dataset), size=ROWS * COLUMNS)
        self._c = batches.table.draw(items, rng)
        self._real_spread = spread(batches.dataset.images(items))
        self._is_synthetic = batches.dataset.manifest.synthetic

    def up_to(self, images_seen: int) -> dict[int, Path]:
        """Return the grids up to `images_seen` pictures. There are later ones if the run was once longer."""
        return {seen: path for seen, path in grids_in(self.folder).items() if seen <= images_seen}

    def add(self, sample: Sampler, images_seen: int) -> float:
        """Draw a grid, thin the older ones, and return the samples' spread as a share of the real pictures'."""
        pixels = sample(self._c)
        rows = [("", row) for row in np.split(pixels, ROWS)]
        cell = min(max(pixels.shape[1], MIN_CELL), MAX_CELL)
        with staged(self.folder / grid_name(images_seen)) as partial:
            sheet(rows, f"After {images_seen / 1000:g} kimg", self._is_synthetic, cell).save(partial)

        grids = self.up_to(images_seen)
        for seen in grids.keys() - thinned(grids, NEWEST_KEPT):
            grids[seen].unlink()
        # A dataset of one picture has no spread.
        return spread(pixels) / max(self._real_spread, 1)
