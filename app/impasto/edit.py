"""Edits that turn latents into new ones, for any generator.

They follow Dobler et al. (section 4) and the supplement of Sage et al.'s logo paper (sections 1 and 3).
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor

from impasto.directions import Direction
from impasto.latents import Latent, model_of, stacked
from impasto.truncation import Centre, Truncation
from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Conditions

Space = Literal["z", "w"]


def _moved(latent: Latent, z: Tensor, c: Tensor, offset: Tensor, edit: str) -> list[Latent]:
    """Latents at other z [M, ...] and c [M, ...], truncated like `latent`."""
    w = latent.model.mapped(z, c, latent.truncation) + offset
    return [replace(latent, w=w[i], z=z[i], c=c[i], origin={"edit": edit}) for i in range(len(w))]


def _fractions(steps: int) -> Tensor:
    if steps < 2:
        raise ImpastoError("Give at least 2 steps: the first and the last picture.")
    return torch.linspace(0, 1, steps)


def _finite(name: str, value: float) -> None:
    if not math.isfinite(value):
        raise ImpastoError(f"The {name} is {value}. Give a number.")


def blend(latents: Sequence[Latent], weights: Tensor, space: Space = "z") -> list[Latent]:
    """One latent for each row of `weights`, [M, len(latents)]. In z, mixtures keep the prior's distribution."""
    (w, z, c), first = stacked(latents), latents[0]
    weights = weights.to(w)
    z, c = first.model.generator.prior.blend(weights, z), weights @ c
    if space == "z" and all(latent.truncation == first.truncation for latent in latents):
        offsets = torch.stack([latent.offset() for latent in latents])
        return _moved(first, z, c, torch.tensordot(weights, offsets, 1), "interpolation")
    if space != "w":
        raise ImpastoError("Interpolate in the space w, or in z between pictures of equal truncation.")
    w = torch.tensordot(weights, w, 1)
    return [replace(first, w=w[i], z=z[i], c=c[i], origin={"edit": "interpolation"}) for i in range(len(w))]


def interpolate(stops: Sequence[Latent], steps: int = 8, space: Space = "z") -> list[Latent]:
    """From each stop to the next in `steps` pictures, both ends counted. Seeds and conditions may both differ."""
    if len(stops) < 2:
        raise ImpastoError("Give at least two pictures to interpolate between.")
    t = _fractions(steps)
    legs = [blend(pair, torch.stack([1 - t, t], dim=1), space) for pair in pairwise(stops)]
    return legs[0][:1] + [latent for leg in legs for latent in leg[1:]]


def four_point(corners: Sequence[Latent], steps: int = 5, space: Space = "z") -> list[list[Latent]]:
    """A square grid between the top left, top right, bottom left and bottom right corners."""
    if len(corners) != 4:
        raise ImpastoError(f"A four-point grid needs four pictures, not {len(corners)}.")
    t = _fractions(steps)
    sides = torch.stack([1 - t, t], dim=1)
    return [blend(corners, torch.kron(row[None], sides), space) for row in sides]


def mix(base: Latent, other: Latent, layers: Iterable[int]) -> Latent:
    """Style mixing: `base` with these layers of `other`. Early layers hold the layout, late ones the colours."""
    model_of([base, other])
    chosen, w = list(layers), base.w.clone()
    if not all(0 <= layer < len(w) for layer in chosen):
        raise ImpastoError(f"This model has the layers 0 to {len(w) - 1}.")
    w[chosen] = other.w[chosen]
    return replace(base, w=w, origin={"edit": "style mixing"})


def vicinity(
    latent: Latent, count: int = 8, amount: float = 1 / 3, seed: int = 0, across: str | None = None
) -> list[Latent]:
    """Variations, each `amount` of the way to a fresh z; with `across`, also to a fresh value of that field."""
    _finite("amount", amount)
    model, prior = latent.model, latent.model.generator.prior
    fresh = prior.sample(count, torch.Generator().manual_seed(seed)).to(latent.z)
    weights = torch.cat([torch.full((count, 1), 1 - amount), amount * torch.eye(count)], dim=1).to(latent.z)
    c = latent.c.expand(count, -1)
    if across is not None:
        field = model.schema.field(across).name
        parts = model.schema.split(c.cpu().numpy()) | {
            field: model.schema.split(model.typical(count, seed).cpu().numpy())[field]
        }
        c = c.lerp(torch.from_numpy(model.schema.join(parts, count)).to(c), amount)
    return _moved(latent, prior.blend(weights, torch.cat([latent.z[None], fresh])), c, latent.offset(), "vicinity")


def transfer(latent: Latent, conditions: Conditions, amount: float = 1.0) -> Latent:
    """Class transfer: hold z, and move the fields in `conditions` towards those values."""
    _finite("amount", amount)
    c = latent.c.lerp(latent.model.encode(conditions, base=latent.c), amount)
    return _moved(latent, latent.z[None], c[None], latent.offset(), "transfer")[0]


def shift(latent: Latent, direction: Direction, strength: float = 1.0) -> Latent:
    """Add `strength` times a direction."""
    _finite("strength", strength)
    dw, dz, dc = (strength * part for part in direction.vectors(latent))
    return _moved(latent, (latent.z + dz)[None], (latent.c + dc)[None], latent.offset() + dw, "shift")[0]


def truncate(latent: Latent, psi: float, centre: Centre = "conditional", cutoff: int | None = None) -> Latent:
    """The same picture under another truncation. An edit's or inversion's offset stays whole."""
    retruncated = replace(latent, truncation=Truncation.of(psi, centre, cutoff))
    return _moved(retruncated, latent.z[None], latent.c[None], latent.offset(), "truncation")[0]
