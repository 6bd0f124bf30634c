"""Directions along which a picture can move, and the folder beside a model in which they are saved."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import torch
from torch import Tensor

from impasto.latents import Latent, LatentTensors, shared_space, stack
from impasto.model import Model
from impasto_core.errors import ImpastoError, suggest
from impasto_core.files import content_digest, write_json
from impasto_core.outputs import OutputKind
from impasto_core.settings import Settings
from impasto_dataset.schema import Conditions
from impasto_training.storage.snapshots import keep_snapshot

DirectionSpace = Literal["w", "z", "labels", "both"]

DIRECTION_FILE = OutputKind("direction")
# A file's name holds 255 bytes, and the name of a removed direction gains a digest.
MAX_NAME_BYTES = 200
CHARACTERS_OF_PATHS = '/\\:*?"<>|'


class Direction(Settings):
    """A step in a model's latent space, which `impasto.edit.shift` adds to a picture.

    `w`, `z` and `c` are the steps in each of these spaces, or None where the direction does not move. `model` is the
    fingerprint of the model that it belongs to. A direction between two conditions names the `fields` in which they
    differ; a file of version 1 names none.
    """

    format: Literal["impasto-direction"] = "impasto-direction"
    version: Literal[1, 2] = 2
    model: str
    w: list[list[float]] | None = None
    z: list[float] | None = None
    c: list[float] | None = None
    fields: tuple[str, ...] = ()

    @classmethod
    def between(cls, model: Model, source: Conditions, target: Conditions) -> "Direction":
        """Return the step in w from one condition's centre of mass to another's (Dobler et al. 2022, equation 5).

        It changes a picture's shape only if `target` gives an aspect ratio.
        """
        space = model.space
        source_c = space.encode(source)
        target_c = space.encode(target)
        changes_shape = model.schema.select(target).aspect is not None

        # A step in w cannot change a picture's frame. So it is taken at one shape, and a step in c changes that.
        aspect = space.aspect_of(source_c)
        start_c = space.with_aspect(source_c, aspect)
        end_c = space.with_aspect(target_c, aspect)
        changes = model.schema.split((end_c - start_c)[None].cpu().numpy())
        return cls(
            model=model.card.fingerprint,
            w=(space.centre(end_c) - space.centre(start_c)).tolist(),
            c=(target_c - end_c).tolist() if changes_shape else None,
            fields=tuple(name for name, change in changes.items() if change.any()),
        )

    @classmethod
    def from_examples(
        cls, source: Sequence[Latent], target: Sequence[Latent], space: DirectionSpace = "w"
    ) -> "Direction":
        """Return the step from the mean of the `source` examples to the mean of the `target` examples.

        `space` says what moves: `"w"`, `"z"`, the `"labels"` c, or `"both"` z and the labels.
        """
        if space not in get_args(DirectionSpace):
            raise ImpastoError(f"There is no space '{space}'. {suggest(space, get_args(DirectionSpace))}")
        fingerprint = shared_space([*source, *target]).card.fingerprint
        if space == "w" and source:
            # A step in w cannot change a picture's frame, so the examples' shapes must not enter it.
            target = [latent.reshaped(source[0].aspect) for latent in target]
            source = [latent.reshaped(source[0].aspect) for latent in source]
        before = stack(source)
        after = stack(target)
        return cls(
            model=fingerprint,
            w=_difference_of_means(before.w, after.w) if space == "w" else None,
            z=_difference_of_means(before.z, after.z) if space in ("z", "both") else None,
            c=_difference_of_means(before.c, after.c) if space in ("labels", "both") else None,
        )

    def steps_for(self, latent: Latent) -> LatentTensors:
        """Return the steps in w, z and c as tensors that can be added to a latent's. Those that are None are zero."""
        if self.model != latent.space.card.fingerprint:
            raise ImpastoError("This direction was made for another model, or before this one was trained again.")
        return LatentTensors(
            w=torch.tensor(self.w or 0.0).to(latent.w),
            z=torch.tensor(self.z or 0.0).to(latent.z),
            c=torch.tensor(self.c or 0.0).to(latent.c),
        )

    def save(self, model: Model, name: str) -> Path:
        """Save the direction in `MODEL.directions/` and return its path. A name that is taken raises an error."""
        path = _path_for(model, name)
        with DIRECTION_FILE.write(path) as partial:
            write_json(partial, self.model_dump())
        keep_snapshot(model.stored.folder)
        return path

    @classmethod
    def load(cls, model: Model, name: str) -> "Direction":
        """Read the direction that was saved beside a model under this name."""
        return _read(_existing_path(model, name))


def saved_directions(model: Model) -> list[str]:
    """Return the names of the saved directions that work with this model, in alphabetical order."""
    names = []
    for name, path in _saved_files(model).items():
        try:
            direction = _read(path)
        except ImpastoError:
            continue  # Loading it by name says what is wrong with it.
        if direction.model == model.card.fingerprint:
            names.append(name)
    return names


def rename_direction(model: Model, old_name: str, new_name: str) -> None:
    """Give a saved direction another name, which must not be taken."""
    old_path = _existing_path(model, old_name)
    new_path = _path_for(model, new_name)
    # On a file system that ignores case, a name that differs only in case finds the same file.
    if not (new_path.exists() and new_path.samefile(old_path)):
        DIRECTION_FILE.check(new_path)
    old_path.rename(new_path)


def delete_direction(model: Model, name: str) -> Path:
    """Move a saved direction to `MODEL.directions/removed/`, from where it can be restored, and return its path."""
    path = _existing_path(model, name)
    removed = path.parent / "removed" / f"{path.stem}-{content_digest(path)}.json"
    removed.parent.mkdir(exist_ok=True)
    return path.replace(removed)


def _difference_of_means(before: Tensor, after: Tensor) -> list:
    return (after.mean(dim=0) - before.mean(dim=0)).tolist()


def _read(path: Path) -> Direction:
    try:
        return Direction.model_validate_json(path.read_bytes())
    except ValueError:
        raise ImpastoError(f"{path} is damaged, or from a later Impasto.") from None


def _normalise(name: str) -> str:
    """Return the one spelling of a name whose accents may have been typed composed or apart."""
    return unicodedata.normalize("NFC", name)


def _saved_files(model: Model) -> dict[str, Path]:
    paths = sorted(model.beside("directions").glob("[!.]*.json"))
    return {_normalise(path.stem): path for path in paths}


def _existing_path(model: Model, name: str) -> Path:
    files = _saved_files(model)
    if _normalise(name) not in files:
        raise ImpastoError(f"There is no direction '{name}'. {suggest(name, files)}")
    return files[_normalise(name)]


def _path_for(model: Model, name: str) -> Path:
    """Return the file for a direction's name, which may be in any script but must be a file name on any system."""
    name = _normalise(name)
    has_control_character = any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    has_path_character = any(character in CHARACTERS_OF_PATHS for character in name)
    if not name.strip() or name.startswith(".") or has_control_character or has_path_character:
        raise ImpastoError(f"{name!r} cannot name a direction. Leave out a leading dot and {CHARACTERS_OF_PATHS}.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ImpastoError("This name is too long for a direction. Give a shorter one.")
    return model.beside("directions") / f"{name}.json"
