"""The versions of the model that the studio was started with, which the page asks for by fingerprint.

A model's folder gets new contents when it is trained again. A page that was open before goes on with its own version.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

from impasto.model import Model
from impasto.studio.workspace import Json, Options, Workspace
from impasto_core.errors import ImpastoError
from impasto_training.storage.models import MODEL

MAX_OPEN_MODELS = 3


class ModelGone(ImpastoError):
    """The version of the model that a request names is not here any more."""


@dataclass(frozen=True)
class Version:
    """One version of a model. `path` is what `impasto.load` opens it with."""

    fingerprint: str
    path: Path
    label: str


class Versions:
    """Finds the versions of one model on the disk, and keeps those that were used last in memory."""

    def __init__(self, path: Path, options: Options) -> None:
        self._path = path
        self._options = options
        self._lock = threading.Lock()
        first = Workspace(Model(path, options.device), options)
        self._open = OrderedDict({first.fingerprint: first})
        self._folder = first.model.stored.folder
        self.latest = _version(path, first.model.card.model_dump())

    def listing(self) -> Json:
        """Describe the model for the page's header: its name, all its versions, and which is the latest."""
        versions = self._find().values()
        return {
            "name": self._path.resolve().name,
            "path": str(self._path.resolve()),
            "latest": self.latest.fingerprint,
            "versions": [{"fingerprint": version.fingerprint, "label": version.label} for version in versions],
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
            # The folder may have been replaced since its header was read.
            if model.card.fingerprint == fingerprint:
                return Workspace(model, self._options)
        raise ModelGone(f"The model {fingerprint} is no longer here. Choose another at the top of the page.")

    def _find(self) -> dict[str, Version]:
        """Return the versions by fingerprint, the latest first."""
        # While a training replaces the folder, it holds no model, and the one before is still the latest.
        if MODEL.holds(self._folder):
            self.latest = _version(self._path, MODEL.read_header(self._folder))
        versions = {self.latest.fingerprint: self.latest}
        for workspace in list(self._open.values()):
            model = workspace.model
            versions.setdefault(workspace.fingerprint, _version(model.path, model.card.model_dump()))
        return versions


def _version(path: Path, card: Json) -> Version:
    history = "imported" if card["images_seen"] is None else f"{card['images_seen'] / 1000:g} kimg"
    if card["synthetic"]:
        history += " on synthetic data"
    label = f"{card['resolution']} px, {history}, {card['fingerprint'][:8]}"
    return Version(card["fingerprint"], path, label)
