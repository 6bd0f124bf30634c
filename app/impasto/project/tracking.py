"""Showing a run in DVC's tools, through DVCLive, and in TensorBoard."""

import importlib.util
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image

from impasto_core.outputs import OutputKind, has_mark
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.watch.observer import Observer, Row

if TYPE_CHECKING:
    from dvclive import Live

# `dvc exp show` gets a column for each of these. All other numbers are only plotted.
SUMMARISED = ("distance", "recall", "adherence")
SUMMARY = OutputKind("summary of a run", has_mark('"step":'))
EVENTS_SUFFIX = ".impasto"


def trackers(reports: Path) -> list[Observer]:
    """Return the observers that show a run in the model's `reports` folder, for the tools that are in use here."""
    observers: list[Observer] = []
    # Anywhere else, DVCLive would turn the user's git repository into a DVC project.
    if Path(".dvc").is_dir():
        observers.append(DvcLiveObserver(reports / "live"))
    if importlib.util.find_spec("tensorboard") is not None:
        observers.append(TensorBoardObserver(reports / "tensorboard"))
    return observers


def _images_seen(row: Row) -> int:
    return round(row["kimg"] * 1000)


def _open_live(folder: Path) -> "Live":
    """Open a DVCLive log that writes to `folder` and nowhere else. DVC is slow to import, so it is imported here."""
    from dvclive import Live
    from scmrepo.exceptions import SCMError

    class TolerantLive(Live):
        """DVCLive, without two of its ways to stop a run."""

        def _init_dvc(self) -> None:
            # It fails in a git repository without commits, as in a new project, but needs none to write its files.
            with suppress(SCMError):
                super()._init_dvc()

        def post_data_to_studio(self) -> None:
            # Even when offline, it parses every table in its folder at every step, and fails on a foreign one.
            if os.environ["DVC_STUDIO_OFFLINE"] != "true":
                super().post_data_to_studio()

    # Otherwise a login to DVC Studio, which holds for all projects, would upload the sample grids.
    os.environ.setdefault("DVC_STUDIO_OFFLINE", "true")
    # Without `resume`, DVCLive deletes whole folders, with any files that a user keeps in them.
    return TolerantLive(str(folder), resume=True, dvcyaml=None, save_dvc_exp=False)


class DvcLiveObserver(Observer):
    """Logs a run to `folder` in DVCLive's layout. Its steps are the numbers of pictures seen."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._grid_folder = folder / "plots" / "images" / "samples"

    def begin(self, dataset: Dataset, schema: Schema, device: torch.device) -> None:
        """Remove the files of whichever run wrote here before, and open the log."""
        summary = self.folder / "metrics.json"
        SUMMARY.check(summary)
        summary.unlink(missing_ok=True)
        for curve in self.folder.glob("plots/metrics/*.tsv"):
            contents = curve.read_bytes()
            # A kill or a full disk can leave an empty one, to which DVCLive would append rows without a heading.
            if not contents or contents.startswith(f"step\t{curve.stem}".encode()):
                curve.unlink()
        for grid in self._grids().values():
            grid.unlink()
        # The stage must leave this output behind, even if it takes no step.
        self._grid_folder.mkdir(parents=True, exist_ok=True)
        self._live = _open_live(self.folder)

    def show_rows(self, rows: list[Row]) -> None:
        """Append the rows to the plots, and bring the summary up to date."""
        live = self._live
        for row in rows:
            live.step = _images_seen(row)
            for name, value in row.items():
                if name != "kimg":
                    live.log_metric(name, value)
        live.summary = {name: live.summary[name] for name in SUMMARISED if name in live.summary}
        # This writes the summary and tells DVC's editor extension. It also counts the step up, which is undone.
        step = live.step
        live.next_step()
        live.step = step

    def show_grids(self, grids: dict[int, Path]) -> None:
        """Log the new grids, and remove those that the run has thinned out."""
        shown = self._grids()
        for seen in shown.keys() - grids.keys():
            shown[seen].unlink()
        for seen in grids.keys() - shown.keys():
            self._live.log_image(f"samples/{seen}.png", grids[seen])

    def end(self) -> None:
        """Close the log."""
        self._live.end()

    def _grids(self) -> dict[int, Path]:
        return {int(path.stem): path for path in self._grid_folder.glob("*.png") if path.stem.isdecimal()}


class TensorBoardObserver(Observer):
    """Logs a run to `folder` as TensorBoard events. Its steps are the numbers of pictures seen."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, dataset: Dataset, schema: Schema, device: torch.device) -> None:
        """Remove the events of whichever run wrote here before, and open a new file."""
        from torch.utils.tensorboard import SummaryWriter

        for events in self.folder.glob(f"events.out.tfevents.*{EVENTS_SUFFIX}"):
            events.unlink()
        self._writer = SummaryWriter(str(self.folder), flush_secs=10, filename_suffix=EVENTS_SUFFIX)
        self._shown_grids: set[int] = set()

    def show_rows(self, rows: list[Row]) -> None:
        """Log each number of each row as a scalar."""
        for row in rows:
            for name, value in row.items():
                if name != "kimg":
                    self._writer.add_scalar(name, value, _images_seen(row))

    def show_grids(self, grids: dict[int, Path]) -> None:
        """Log the grids that are new."""
        for seen in sorted(grids.keys() - self._shown_grids):
            with Image.open(grids[seen]) as grid:
                self._writer.add_image("samples", np.array(grid.convert("RGB")), seen, dataformats="HWC")
            self._shown_grids.add(seen)

    def end(self) -> None:
        """Write out and close the file."""
        self._writer.close()
