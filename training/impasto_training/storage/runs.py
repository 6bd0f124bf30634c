"""Finding the run that some data and settings belong to, and its checkpoints."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import impasto_dataset
import impasto_training
from impasto_core.files import content_digest, digest, write_json
from impasto_core.settings import Settings
from impasto_core.state import exclusive, state_path
from impasto_dataset.dataset import Dataset
from impasto_training.engine.recipe import Recipe
from impasto_training.recipes import AnySettings
from impasto_training.recipes.base import GanSettings
from impasto_training.storage.checkpoints import checkpoint_steps, read_checkpoint, save_checkpoint


class RunRecord(Settings):
    """run.json, which holds all that decides a run's course. Its length and its devices do not, so both can change."""

    dataset: str
    settings: AnySettings
    code: str | None


@dataclass(frozen=True)
class Checkpoint:
    """The state after `step` steps. `contents` is the file as `restore` takes it, and `notes` were saved with it."""

    step: int
    path: Path
    contents: bytes
    notes: dict[str, Any]


class Run:
    """The state folder of one run, which this process has to itself."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._replaceable: Path | None = None

    def steps(self) -> list[int]:
        """List the steps at which there is a checkpoint, in order."""
        return sorted(checkpoint_steps(self.folder))

    def resume(self, last_step: int) -> Checkpoint | None:
        """Return the checkpoint from which a run of `last_step` steps goes on, or None if it must start afresh."""
        paths = checkpoint_steps(self.folder)
        step = max((step for step in paths if step <= last_step), default=None)
        if step is None:
            return None
        contents, notes = read_checkpoint(paths[step])
        self._replaceable = None if notes.get("keep") else paths[step]
        return Checkpoint(step=step, path=paths[step], contents=contents, notes=notes)

    def save(self, step: int, recipe: Recipe, notes: dict[str, Any], keep: bool) -> None:
        """Save a checkpoint. It replaces the one before, unless that was saved with `keep`."""
        path = save_checkpoint(self.folder, step, recipe, notes | {"keep": keep})
        if self._replaceable is not None:
            self._replaceable.unlink()
        self._replaceable = None if keep else path


@contextmanager
def open_run(name: str, settings: GanSettings, dataset: Dataset, match_code: bool) -> Iterator[Run]:
    """Open the run of these resolved settings. Any other data or settings get another, and leave this one alone.

    With `match_code`, so does any other source code.
    """
    code = _source_digest() if match_code else None
    record = RunRecord(dataset=dataset.fingerprint, settings=settings.run_identity(), code=code)
    key = _find_key(name, record, dataset) or f"{name}-{digest(record.model_dump())}"
    with exclusive("checkpoints", key) as folder:
        write_json(folder / "run.json", record.model_dump())
        yield Run(folder)


def _find_key(name: str, wanted: RunRecord, dataset: Dataset) -> str | None:
    """Comparing resolved settings, and not hashes, also finds a run that began before some setting existed."""
    for path in state_path("checkpoints", name).parent.glob(f"{glob.escape(name)}-{'?' * 16}/run.json"):
        with suppress(ValueError):
            record = RunRecord.model_validate_json(path.read_bytes())
            settings = record.settings.resolve(dataset.resolution, len(dataset))
            if record.model_copy(update={"settings": settings}) == wanted:
                return path.parent.name
    return None


def _source_digest() -> str:
    folders = [Path(package.__path__[0]) for package in (impasto_training, impasto_dataset)]
    return digest(*(content_digest(folder) for folder in folders))
