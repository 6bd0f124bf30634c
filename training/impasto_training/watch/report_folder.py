"""The folder in which a user finds a run's curves.csv and its sample grids."""

import csv
import shutil
from pathlib import Path

import torch

from impasto_core.files import staged
from impasto_core.outputs import OutputKind
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.watch.grids import grid_name, grids_in
from impasto_training.watch.observer import Observer, Row


def _starts_with_kimg(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(5) in (b"kimg,", b"kimg\n")


CURVES = OutputKind("table of training curves", _starts_with_kimg)


class ReportFolder(Observer):
    """Makes `folder` show this run and no other. Files of any other name are left alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._rows: list[Row] = []

    def begin(self, dataset: Dataset, schema: Schema, device: torch.device) -> None:
        """Remove the grids of whichever run wrote here before."""
        CURVES.check(self.folder / "curves.csv")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._rows = []
        for path in grids_in(self.folder).values():
            path.unlink()

    def show_rows(self, rows: list[Row]) -> None:
        """Write curves.csv anew. A cell is empty where its number was not measured."""
        self._rows += rows
        # `dvc plots` draws the last column by default, so those that every row has come last.
        names = list(dict.fromkeys(name for row in self._rows for name in row if name != "kimg"))
        names.sort(key=lambda name: all(name in row for row in self._rows))
        with staged(self.folder / "curves.csv") as partial, partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, ["kimg", *names], lineterminator="\n")
            writer.writeheader()
            writer.writerows(self._rows)

    def show_grids(self, grids: dict[int, Path]) -> None:
        """Copy the new grids, and remove those that the run has thinned out."""
        shown = grids_in(self.folder)
        for seen in shown.keys() - grids.keys():
            shown[seen].unlink()
        for seen in grids.keys() - shown.keys():
            with staged(self.folder / grid_name(seen)) as partial:
                shutil.copyfile(grids[seen], partial)
