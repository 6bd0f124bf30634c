"""The versions of the model that the studio was started with, which the page asks for by fingerprint.

A model's folder gets new contents when it is trained again. A page that was open before goes on with its own version.
The versions are the model itself, its run's snapshots, the earlier models of its name, and the copies tuned here.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from impasto.model import Model
from impasto.studio.workspace import Json, Options, Workspace
from impasto_core.errors import ImpastoError
from impasto_training.storage.history import kept_models, name_of
from impasto_training.storage.locating import locate_model, split_version
from impasto_training.storage.model_files import ModelCard, read_card
from impasto_training.storage.runs import current_run
from impasto_training.storage.snapshots import Snapshots

MAX_OPEN_MODELS = 3


class ModelGone(ImpastoError):
    """The version of the model that a request names is not here any more."""


@dataclass(frozen=True)
class Version:
    """One version of a model. `path` is what `impasto.load` opens it with, and `tuned_to` names its picture."""

    card: ModelCard
    path: Path
    tuned_to: str | None = None

    @property
    def label(self) -> str:
        """The version's entry in the page's list."""
        if self.tuned_to is not None:
            return f"Tuned to {self.tuned_to}"
        card = self.card
        history = "imported" if card.images_seen is None else f"{card.images_seen / 1000:g} kimg"
        if card.synthetic:
            history += " on synthetic data"
        return f"{card.resolution} px, {history}, {card.fingerprint[:8]}"


class Versions:
    """Finds the versions of one model on the disk, and keeps those that were used last in memory.

    `latest` is the version that the name `path` stood for when it was last looked up.
    """

    def __init__(self, path: Path, options: Options) -> None:
        self._path = path
        self._base, self._suffix = split_version(path)
        self._options = options
        self._lock = threading.Lock()
        model = Model(path, options.device)
        self._tuned_folder = model.beside("tuned")
        first = Workspace(model, options, self._tuned_folder)
        self._open = OrderedDict({first.fingerprint: first})
        self.latest = Version(first.model.card, path)

    def listing(self) -> Json:
        """Describe the model for the page's header: its name, all its versions, and which is the latest."""
        versions = self._find()
        return {
            "name": self._path.resolve().name,
            "path": str(self._path.resolve()),
            "is_run": self._suffix in ("latest", "best"),
            "latest": next(iter(versions)),
            "versions": [{"fingerprint": key, "label": version.label} for key, version in versions.items()],
        }

    def workspace(self, fingerprint: str) -> Workspace:
        """Return the workspace of one version, loading it if need be. No other version ever stands in for it."""
        with self._lock:
            if fingerprint not in self._open:
                self._open[fingerprint] = self._load(fingerprint)
            self._open.move_to_end(fingerprint)
            if len(self._open) > MAX_OPEN_MODELS:
                self._open.popitem(last=False)
            return self._open[fingerprint]

    def _load(self, fingerprint: str) -> Workspace:
        if version := self._find().get(fingerprint):
            model = Model(version.path, self._options.device)
            # The folder may have been replaced since its card was read.
            if model.card.fingerprint == fingerprint:
                return Workspace(model, self._options, self._tuned_folder)
        raise ModelGone(f"The model {fingerprint} is no longer here. Choose another at the top of the page.")

    def _find(self) -> dict[str, Version]:
        """Return the versions by fingerprint, the latest first."""
        # A file or a repository is not looked up again. Nor is a folder while a training replaces its contents.
        if self._suffix is not None or self._path.is_dir():
            with suppress(ImpastoError):
                self.latest = Version(read_card(locate_model(self._path)), self._path)

        found = [self.latest]
        found += [self._by_fingerprint(card) for card in _readable_cards(self._snapshot_folders())]
        found += [self._by_fingerprint(kept.card) for kept in kept_models(name_of(self._base))]
        for folder in sorted(self._tuned_folder.glob("*")):
            found += [Version(card, folder, tuned_to=folder.name) for card in _readable_cards([folder])]
        found += [Version(workspace.model.card, workspace.model.path) for workspace in list(self._open.values())]
        versions: dict[str, Version] = {}
        for version in found:
            versions.setdefault(version.card.fingerprint, version)
        return versions

    def _snapshot_folders(self) -> list[Path]:
        """Return the folders of the snapshots of the model's run, the newest first."""
        # The model's folder is unreadable for a moment while a training replaces it.
        with suppress(ImpastoError):
            if run := current_run(self._base, name_of(self._base)):
                snapshots = Snapshots(run)
                return [snapshots.path(snapshot.images_seen) for snapshot in reversed(snapshots.all())]
        return []

    def _by_fingerprint(self, card: ModelCard) -> Version:
        return Version(card, Path(f"{self._base}@{card.fingerprint}"))


def _readable_cards(folders: Iterable[Path]) -> Iterator[ModelCard]:
    """Yield the card of each folder that holds a model. A run may thin a snapshot out at any time."""
    for folder in folders:
        with suppress(ImpastoError):
            yield read_card(folder)
