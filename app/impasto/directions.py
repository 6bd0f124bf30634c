"""Directions to move a picture in: between two conditions, or learnt from examples and kept beside the model."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from impasto.latents import Latent, model_of, stacked
from impasto.model import Model
from impasto_core.errors import ImpastoError, suggest
from impasto_core.files import write_json
from impasto_core.settings import Settings
from impasto_dataset.schema import Conditions

DirectionSpace = Literal["w", "z", "labels", "both"]


class Direction(Settings):
    """Differences in w, z and c; those that are None do not move. `model` is the model's fingerprint."""

    format: Literal["impasto-direction"] = "impasto-direction"
    version: Literal[1] = 1
    model: str
    w: list[list[float]] | None = None
    z: list[float] | None = None
    c: list[float] | None = None

    @classmethod
    def between(cls, model: Model, source: Conditions, target: Conditions) -> "Direction":
        """Dobler et al., equation 5: the difference of the two conditions' centres of mass."""
        t = model.centre(model.encode(target)) - model.centre(model.encode(source))
        return cls(model=model.card.fingerprint, w=t.tolist())

    @classmethod
    def from_examples(
        cls, source: Sequence[Latent], target: Sequence[Latent], space: DirectionSpace = "w"
    ) -> "Direction":
        """The targets' mean minus the sources', in w, in z, in the labels, or in both z and the labels."""
        model = model_of([*source, *target])
        w, z, c = (
            (b.mean(dim=0) - a.mean(dim=0)).tolist() for a, b in zip(stacked(source), stacked(target), strict=True)
        )
        spaces = {"w": {"w": w}, "z": {"z": z}, "labels": {"c": c}, "both": {"z": z, "c": c}}
        if space not in spaces:
            raise ImpastoError(f"There is no space '{space}'. {suggest(space, spaces)}")
        return cls.model_validate({"model": model.card.fingerprint, **spaces[space]})

    def vectors(self, latent: Latent) -> list[Tensor]:
        """The differences in w, z and c, for this latent's model."""
        if self.model != latent.model.card.fingerprint:
            raise ImpastoError("This direction was made for another model, or before this one was trained again.")
        pairs = ((self.w, latent.w), (self.z, latent.z), (self.c, latent.c))
        return [torch.tensor(0.0 if change is None else change).to(like) for change, like in pairs]

    def save(self, model: Model, name: str) -> Path:
        path = _file(model, name)
        if path.exists():
            raise ImpastoError(f"{path} already exists. Delete it, or choose another name.")
        write_json(path, self.model_dump())
        return path

    @classmethod
    def load(cls, model: Model, name: str) -> "Direction":
        if name not in (names := saved_directions(model)):
            raise ImpastoError(f"There is no direction '{name}'. {suggest(name, names)}")
        try:
            return cls.model_validate_json(_file(model, name).read_bytes())
        except ValueError:
            raise ImpastoError(f"{_file(model, name)} is damaged, or from a later Impasto.") from None


def _file(model: Model, name: str) -> Path:
    if not re.fullmatch(r"\w[\w -]{0,99}", name):
        raise ImpastoError(f"'{name}' cannot name a direction. Use letters, digits, spaces, - and _.")
    return model.beside("directions") / f"{name}.json"


def saved_directions(model: Model) -> list[str]:
    return sorted(path.stem for path in model.beside("directions").glob("*.json"))
