"""Latents, which stand for pictures before they are drawn, and on which edits work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from impasto.space import LatentSpace
from impasto.truncation import Truncation
from impasto_core.errors import ImpastoError

# An edit holds all its latents in memory, and one of a large model takes about 40 kB.
MAX_EDITED_LATENTS = 100_000


@dataclass(frozen=True, eq=False)
class Latent:
    """A picture before it is drawn.

    `w`, of shape [layers, width], decides the pixels. It is the truncated mapping of the random vector `z` and the
    condition vector `c`, plus any offset that an edit or an inversion added. `origin` says how the latent was made:
    it holds either a `seed` and `conditions`, or the name of an `edit`.

    A slide from one condition to another moves `w` and leaves `c` alone. `slides` holds that part of the offset for
    each field, so that giving the field another value later can take it back.
    """

    space: LatentSpace
    w: Tensor
    z: Tensor
    c: Tensor
    truncation: Truncation
    origin: dict[str, Any]
    slides: dict[str, Tensor] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """A short description for the margin of a sheet: the conditions, the seed, the inverted file or the edit."""
        if "seed" not in self.origin:
            return self.origin.get("file") or self.origin["edit"]
        conditions = self.origin["conditions"]
        if not conditions:
            return f"seed {self.origin['seed']}"
        return ", ".join(f"{name}: {value}" for name, value in conditions.items())

    @cached_property
    def aspect(self) -> float:
        """The picture's width over its height."""
        return self.space.aspect_of(self.c)

    @property
    def natural_size(self) -> tuple[int, int]:
        """The picture's width and height when no size is asked for. The shorter side is the model's resolution."""
        resolution = self.space.generator.resolution
        return round(resolution * max(1, self.aspect)), round(resolution / min(1, self.aspect))

    def reshaped(self, aspect: float) -> "Latent":
        """Return the same picture as the model draws it for another aspect ratio, if it knows shapes."""
        if self.space.schema.aspect is None or math.isclose(aspect, self.aspect, rel_tol=1e-5):
            return self
        c = self.space.with_aspect(self.c, aspect)
        w = self.space.map(self.z[None], c[None], self.truncation)[0] + self.offset()
        return replace(self, w=w, c=c, origin={"edit": "reshaping"})

    def looks_like(self, other: "Latent") -> bool:
        """Tell whether two latents give the same picture, within rounding."""
        return torch.allclose(self.w, other.w, rtol=1e-4, atol=1e-4)

    def offset(self) -> Tensor:
        """Return the part of `w` that `z` and `c` do not explain. Edits of `z` and `c` carry it along."""
        return self.w - self.space.map(self.z[None], self.c[None], self.truncation)[0]


class LatentTensors(NamedTuple):
    """One tensor for each of a latent's three spaces."""

    w: Tensor
    z: Tensor
    c: Tensor


def shared_space(latents: Sequence[Latent]) -> LatentSpace:
    """Return the latent space of some latents, raising an ImpastoError unless they all come from one model."""
    fingerprints = {latent.space.card.fingerprint for latent in latents}
    if len(fingerprints) != 1:
        raise ImpastoError("Give at least one picture, and all from the same model.")
    return latents[0].space


def check_count(count: int) -> None:
    """Raise an ImpastoError if an edit would make more latents than memory should hold."""
    if count > MAX_EDITED_LATENTS:
        raise ImpastoError(
            f"An edit makes up to {MAX_EDITED_LATENTS:,} pictures, and this would make {count:,}. "
            "Give fewer pictures or steps; `impasto video` makes long videos."
        )


def stack(latents: Sequence[Latent]) -> LatentTensors:
    """Stack the tensors of latents that come from one model, along a new first axis."""
    shared_space(latents)
    return LatentTensors(
        w=torch.stack([latent.w for latent in latents]),
        z=torch.stack([latent.z for latent in latents]),
        c=torch.stack([latent.c for latent in latents]),
    )
