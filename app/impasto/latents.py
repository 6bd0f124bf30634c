"""A picture before it is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from impasto.truncation import Truncation
from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    from impasto.model import Model


@dataclass(frozen=True, eq=False)
class Latent:
    """`w`, [layers, width], decides the picture. It is the truncated mapping of `z` and `c` plus any offset
    that an edit or inversion added. `origin` says how it was made: its seed and conditions, or the edit."""

    model: Model
    w: Tensor
    z: Tensor
    c: Tensor
    truncation: Truncation
    origin: dict[str, Any]

    @property
    def label(self) -> str:
        if "seed" not in self.origin:
            return self.origin.get("file") or self.origin["edit"]
        return ", ".join(f"{k}: {v}" for k, v in self.origin["conditions"].items()) or f"seed {self.origin['seed']}"

    def offset(self) -> Tensor:
        return self.w - self.model.mapped(self.z[None], self.c[None], self.truncation)[0]


def model_of(latents: Sequence[Latent]) -> Model:
    if len({latent.model.card.fingerprint for latent in latents}) != 1:
        raise ImpastoError("Give at least one picture, and all from the same model.")
    return latents[0].model


def stacked(latents: Sequence[Latent]) -> tuple[Tensor, Tensor, Tensor]:
    """w, z and c of all."""
    model_of(latents)
    w, z, c = (torch.stack([getattr(latent, name) for latent in latents]) for name in "wzc")
    return w, z, c
