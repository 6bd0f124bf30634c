"""Snapshots: the models that a run stores on its way, with their scores, and how they are thinned out."""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from impasto_core.errors import ImpastoError
from impasto_core.files import remove, write_json
from impasto_core.formats import Format
from impasto_core.settings import Settings

INDEX_FORMAT = Format("snapshot index", 1)
# This many of the newest snapshots are kept, and ever fewer of the older ones.
NEWEST_KEPT = 4
# A snapshot's folder that holds a file of this name is never thinned out.
KEEP_MARK = ".keep"


class Snapshot(Settings):
    """One entry of a run's index. `kimg` is the round number by which users name it, as in `models/main@400`.

    `is_final` marks the end of a command, and `collapse` says why the run seemed to have collapsed by then.
    """

    step: int
    images_seen: int
    kimg: float
    scores: dict[str, float]
    is_final: bool = False
    collapse: str | None = None

    @property
    def label(self) -> str:
        """What follows the @ in the snapshot's name."""
        return f"{self.kimg:.10g}"


def thinned(positions: Iterable[int], newest: int) -> set[int]:
    """Return which of a run's positive `positions` stay: the `newest`, and the first of each doubling.

    Their number grows with the logarithm of the last, and one that is left out is never wanted again.
    """
    ordered = sorted(positions)
    first_of_doubling: dict[int, int] = {}
    for position in ordered:
        first_of_doubling.setdefault(position.bit_length(), position)
    return {*first_of_doubling.values(), *ordered[-newest:]}


def keep_snapshot(model_folder: Path) -> None:
    """Protect a model from being thinned out, if it is a snapshot, because something has been made with it."""
    is_snapshot = model_folder.parent.name == "snapshots" and (model_folder.parent / "index.json").exists()
    # A snapshot may have been thinned out since it was loaded.
    if is_snapshot and model_folder.is_dir():
        (model_folder / KEEP_MARK).touch()


class Snapshots:
    """The snapshots in a run's state folder. Each is an ordinary model folder, and can be read during the run."""

    def __init__(self, run_folder: Path) -> None:
        self.folder = run_folder / "snapshots"
        self._index = self.folder / "index.json"

    def path(self, images_seen: int) -> Path:
        """Return the model folder of the snapshot after `images_seen` pictures."""
        return self.folder / f"{images_seen:09d}"

    def all(self) -> list[Snapshot]:
        """List the snapshots from the first to the latest. A damaged index lists none, and a run starts a new one."""
        try:
            stored = json.loads(self._index.read_bytes())
            index = INDEX_FORMAT.upgrade(stored, stored["version"], self._index)
            snapshots = [Snapshot.model_validate(entry) for entry in index["snapshots"]]
        except (OSError, json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError):
            return []
        return [snapshot for snapshot in snapshots if self.path(snapshot.images_seen).is_dir()]

    def model_folders(self) -> list[Path]:
        """List the folders of all snapshots, from the first to the latest."""
        return [self.path(snapshot.images_seen) for snapshot in self.all()]

    def best(self) -> Snapshot | None:
        """Return the snapshot with the lowest distance or, if none was measured, the latest that had not collapsed."""
        snapshots = self.all()
        measured = [snapshot for snapshot in snapshots if "distance" in snapshot.scores]
        if measured:
            return min(measured, key=lambda snapshot: snapshot.scores["distance"])
        healthy = [snapshot for snapshot in snapshots if snapshot.collapse is None]
        return healthy[-1] if healthy else None

    def find(self, label: str) -> Snapshot | None:
        """Return the snapshot that `label` names: `latest`, `best`, or a number of kimg."""
        if label == "best":
            return self.best()
        snapshots = self.all()
        if label == "latest":
            return snapshots[-1] if snapshots else None
        try:
            kimg = float(label)
        except ValueError:
            return None
        for snapshot in snapshots:
            if kimg in (snapshot.kimg, snapshot.images_seen / 1000):
                return snapshot
        return None

    def locate(self, model: str, label: str) -> Path:
        """Return the folder of the snapshot `model@label`, or raise an ImpastoError that lists those that exist."""
        snapshot = self.find(label)
        if snapshot is not None:
            return self.path(snapshot.images_seen)
        labels = [snapshot.label for snapshot in self.all()]
        if not labels:
            raise ImpastoError(f"{model} has no snapshots. Training stores them in .impasto/ as it goes.")
        raise ImpastoError(f"{model} has no snapshot '{label}'. Choose from: {', '.join(labels)}, latest, best.")

    def add(self, snapshot: Snapshot) -> None:
        """Enter a snapshot whose model has been written to its `path`."""
        others = [other for other in self.all() if other.step != snapshot.step]
        self._write_index(sorted([*others, snapshot], key=lambda entry: entry.step))

    def thin(self) -> list[Snapshot]:
        """Delete the snapshots that are no longer needed, and return them. The best and the final ones stay."""
        snapshots = self.all()
        kept_steps = thinned((snapshot.step for snapshot in snapshots), NEWEST_KEPT)
        best = self.best()
        kept = []
        deleted = []
        for snapshot in snapshots:
            is_marked = (self.path(snapshot.images_seen) / KEEP_MARK).exists()
            if snapshot.step in kept_steps or snapshot == best or snapshot.is_final or is_marked:
                kept.append(snapshot)
            else:
                deleted.append(snapshot)
        # The index changes first, so that a reader is not sent to a folder that is going away.
        self._write_index(kept)
        for snapshot in deleted:
            remove(self.path(snapshot.images_seen))
        return deleted

    def _write_index(self, snapshots: list[Snapshot]) -> None:
        entries = [snapshot.model_dump() for snapshot in snapshots]
        write_json(self._index, {"version": INDEX_FORMAT.version, "snapshots": entries})
