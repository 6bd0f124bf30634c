"""A run's folder in `.impasto/checkpoints`: its record, its checkpoints, and the models that come of it."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from impasto_core.files import write_json
from impasto_core.formats import Format, Header
from impasto_core.settings import Settings
from impasto_core.state import exclusive, state_root
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.recipes import without_script_keys
from impasto_training.recipes.base import Gan
from impasto_training.storage.checkpoints import (
    Checkpoint,
    DamagedCheckpoint,
    checkpoint_path,
    checkpoint_paths,
    read_checkpoint,
    write_checkpoint,
)
from impasto_training.storage.history import replacing_model
from impasto_training.storage.inventory import Inventory
from impasto_training.storage.model_files import (
    GENERATOR,
    ModelCard,
    WarmStart,
    is_intact,
    read_card,
    serialise,
    upgrade_settings_of_version_1,
)
from impasto_training.storage.saving import save_model

log = logging.getLogger("impasto")

RECORD = "run.json"
INVENTORY = "inventory.safetensors"
NETWORKS = ("generator", "discriminator", "average")
# Of the checkpoints that are not kept for good, the one before the newest stays in case the newest is damaged.
ROLLING_CHECKPOINTS = 2


def _upgrade_version_1(header: Header) -> Header:
    """Version 1 holds only the dataset, the settings and the code."""
    source = header["settings"]["start_from"]
    warm_starts = [{"reason": "fine-tuning", "model": source}] if source else []
    return header | {"warm_starts": warm_starts, "settings": upgrade_settings_of_version_1(header["settings"])}


RUN = Format("run", 2, migrations={1: _upgrade_version_1})


class RunRecord(Settings):
    """The contents of run.json.

    `dataset`, `settings`, `code` and `warm_starts` decide the run's course. The settings are resolved, and leave out
    what may change on the way, such as the run's length. They stay plain values, because a user's own recipe may have
    keys that Impasto does not know.
    """

    dataset: str
    settings: dict[str, Any]
    code: str | None
    warm_starts: tuple[WarmStart, ...] = ()

    # The name of the model, and the settings that the user gave, by dotted key. Both are those of the latest use.
    name: str
    stated: dict[str, Any] | None = None
    # What a later run needs to know to go on from this one's weights.
    condition_schema: Schema | None = Field(default=None, alias="schema")
    # When the run was last opened, in seconds since the epoch. A file's own time would not survive copying.
    opened: float = 0
    is_finished: bool = False


@dataclass(frozen=True)
class EarlierRun:
    """A run that has at least one checkpoint."""

    folder: Path
    record: RunRecord

    def latest_checkpoint(self) -> Checkpoint | None:
        """Read the newest checkpoint that is intact."""
        return _latest_intact(checkpoint_paths(self.folder))


def earlier_runs() -> list[EarlierRun]:
    """List the project's runs, the most recently used first. A folder without a readable record is passed over."""
    runs = []
    for path in sorted((state_root() / "checkpoints").glob(f"*/{RECORD}")):
        try:
            record = _read_record(path)
        except (OSError, ValueError, AttributeError, TypeError):
            continue
        if checkpoint_paths(path.parent):
            runs.append(EarlierRun(path.parent, record))
    return sorted(runs, key=lambda run: run.record.opened, reverse=True)


def _read_record(path: Path) -> RunRecord:
    header = json.loads(path.read_bytes())
    version = header.pop("version", 1)
    # A folder is called NAME-HASH, and version 1 has the name nowhere else.
    name, _, _ = path.parent.name.rpartition("-")
    return RunRecord.model_validate({"name": name} | RUN.upgrade(header, version, path))


def _latest_intact(paths: dict[int, Path]) -> Checkpoint | None:
    """Read the last intact one of some checkpoints. Those after it are set aside, so that they count no longer."""
    for step, path in reversed(paths.items()):
        try:
            return read_checkpoint(step, path)
        except DamagedCheckpoint as error:
            log.warning(f"The checkpoint {path} is damaged ({error}), so it is passed over.")
            path.replace(path.with_suffix(".damaged"))
    return None


class Run:
    """A run's folder, which this process has to itself."""

    def __init__(self, folder: Path, record: RunRecord) -> None:
        self.folder = folder
        self.record = record
        self._rolling: list[Path] = []

    def steps(self) -> list[int]:
        """List the steps at which there is a checkpoint, in order."""
        return list(checkpoint_paths(self.folder))

    def resume(self, last_step: int | None) -> Checkpoint | None:
        """Return the latest intact checkpoint, up to `last_step` if that is given, or None if there is none."""
        paths = checkpoint_paths(self.folder)
        usable = {step: path for step, path in paths.items() if last_step is None or step <= last_step}
        checkpoint = _latest_intact(usable)
        if checkpoint is not None:
            # Version 1 lists no others, and had none.
            names = checkpoint.notes.get("rolling", [] if checkpoint.notes.get("keep") else [checkpoint.path.name])
            self._rolling = [path for path in paths.values() if path.name in names]
        return checkpoint

    def save(self, step: int, recipe: Gan, notes: dict[str, Any], keep: bool) -> None:
        """Save a checkpoint. Unless it is saved with `keep`, it is deleted once there are two newer ones."""
        superseded = self._rolling[: max(0, len(self._rolling) - (ROLLING_CHECKPOINTS - 1))]
        remaining = self._rolling[len(superseded) :]
        names = [path.name for path in remaining]
        if not keep:
            names.append(checkpoint_path(self.folder, step).name)
        own_notes = {"rolling": names, "images_seen": step * recipe.images_per_step}
        path = write_checkpoint(self.folder, step, recipe.checkpoint_tensors(), notes | own_notes)
        for old_path in superseded:
            old_path.unlink(missing_ok=True)
        self._rolling = remaining if keep else [*remaining, path]

    def drop(self, step: int) -> None:
        """Delete the checkpoint at `step`, if there is one."""
        checkpoint_path(self.folder, step).unlink(missing_ok=True)

    def save_model(self, folder: Path, recipe: Gan, dataset: Dataset, images_seen: int) -> ModelCard:
        """Write the recipe's present state as a model that records how this run began."""
        statistics = {
            name: tensor for name, tensor in recipe.state_dict().items() if name.partition(".")[0] not in NETWORKS
        }
        return save_model(
            folder,
            recipe.average,
            recipe.discriminator,
            without_script_keys(recipe.settings),
            dataset,
            images_seen,
            statistics=statistics,
            stated=self.record.stated,
            warm_starts=self.record.warm_starts,
        )

    def finish(self, out: Path, recipe: Gan, dataset: Dataset, images_seen: int) -> None:
        """Store the run's model in the claimed folder `out`, and keep a copy of the one that it replaces."""
        with replacing_model(out):
            if not _already_holds(out, recipe, dataset, images_seen):
                self.save_model(out, recipe, dataset, images_seen)
        self.update_record(is_finished=True)

    def update_record(self, **changes: object) -> None:
        """Change some fields of the record, and write it."""
        self.record = self.record.model_copy(update=changes)
        header = self.record.model_dump(mode="json", by_alias=True)
        write_json(self.folder / RECORD, {"version": RUN.version} | header)


def _already_holds(folder: Path, recipe: Gan, dataset: Dataset, images_seen: int) -> bool:
    """Tell whether the folder has this very generator. It then keeps its fingerprint, and with it its reviews."""
    if images_seen == 0 or not is_intact(folder):
        return False
    card = read_card(folder)
    if (card.dataset_fingerprint, card.images_seen) != (dataset.fingerprint, images_seen):
        return False
    return (folder / GENERATOR).read_bytes() == serialise(recipe.average.state_dict())


@contextmanager
def open_run(key: str, record: RunRecord, dataset: Dataset) -> Iterator[Run]:
    """Hold the run's folder during the block, creating it if need be, and record that the run is in progress."""
    with exclusive("checkpoints", key) as folder:
        run = Run(folder, record)
        run.update_record(opened=time.time(), is_finished=False)
        if record.condition_schema is not None and Inventory.read(folder / INVENTORY) is None:
            Inventory.of(dataset, record.condition_schema).write(folder / INVENTORY)
        yield run


def current_run(model_folder: Path, name: str) -> Path | None:
    """Return the folder of the run that a model's name stands for, or None if the project has no such run.

    That is the name's latest run while it is unfinished, and otherwise the run that made the model in the folder.
    """
    runs = earlier_runs()
    latest = next((run for run in runs if run.record.name == name), None)
    if (latest is None or latest.record.is_finished) and (model_folder / GENERATOR).exists():
        card = read_card(model_folder)
        latest = next((run for run in runs if made_model(run.record, card)), None)
    return None if latest is None else latest.folder


def made_model(record: RunRecord, card: ModelCard) -> bool:
    """Tell whether a model comes from the run with this record, at whatever length."""
    if (record.dataset, record.warm_starts) != (card.dataset_fingerprint, card.warm_starts):
        return False
    # A model keeps only the settings that Impasto knows.
    settings = card.settings.run_identity().model_dump(mode="json")
    return all(record.settings.get(key, value) == value for key, value in settings.items())
