"""The files beside a model that a picture's steps refer to: stored latents, and saved directions.

Both are named by a digest of their contents, so a step means the same picture for as long as the file exists.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from impasto.directions import Direction
from impasto.model import Model
from impasto.provenance import Cell
from impasto.studio.pictures.steps import FromStore
from impasto_core.errors import ImpastoError
from impasto_core.files import digest, write_json
from impasto_core.settings import Settings


class StoredLatent(Settings):
    """A latent that no seed gives, as a file in `MODEL.studio/`.

    `model` is its model's fingerprint, and `code` is a line of Python that makes it. An inversion also keeps the
    `target` that it imitates, as a data URL.
    """

    format: Literal["impasto-studio-latent"] = "impasto-studio-latent"
    version: Literal[1] = 1
    model: str
    cell: Cell
    code: str
    target: str | None = None


def store_latent(model: Model, stored: StoredLatent) -> FromStore:
    """Write a latent beside a model, unless it is there already, and return the step that starts with it."""
    contents = stored.model_dump()
    step = FromStore(id=digest(contents))
    path = model.beside("studio") / f"{step.id}.json"
    if not path.exists():
        write_json(path, contents)
    return step


def read_latent(model: Model, step: FromStore) -> StoredLatent:
    """Read the latent that a step starts with, raising an ImpastoError unless it belongs to this model."""
    path = model.beside("studio") / f"{step.id}.json"
    try:
        stored = StoredLatent.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        raise ImpastoError(f"This picture began with {path}, which is missing or damaged. Drop it in again.") from None
    if stored.model != model.card.fingerprint:
        raise ImpastoError(f"This picture is from the model {stored.model}. Choose that model at the top of the page.")
    return stored


@dataclass(frozen=True)
class DirectionFile:
    """A direction, and the file that holds it now."""

    path: Path
    direction: Direction

    @property
    def is_deleted(self) -> bool:
        """Whether the user has deleted it. Its file then lies in a subfolder, so that older pictures still open."""
        return self.path.parent.name == "removed"


def direction_id(direction: Direction) -> str:
    """Return the digest by which a step names a direction."""
    return digest(direction.model, direction.w, direction.z, direction.c)


def find_direction(model: Model, wanted_id: str) -> DirectionFile:
    """Find a direction by its digest, whatever it is called now, and even if it has been deleted."""
    for file in _direction_files(model):
        if direction_id(file.direction) == wanted_id:
            return file
    raise ImpastoError(f"This picture was moved along a direction that is no longer in {model.beside('directions')}.")


def _direction_files(model: Model) -> Iterator[DirectionFile]:
    folder = model.beside("directions")
    for path in [*folder.glob("*.json"), *folder.glob("removed/*.json")]:
        try:
            yield DirectionFile(path, Direction.model_validate_json(path.read_bytes()))
        except ValueError:
            continue  # A stray or damaged file is no reason not to find the others.
