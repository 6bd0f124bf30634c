"""Edits, which turn latents into new ones and work with any generator.

They follow section 4 of Dobler et al. (2022), and sections 1 and 3 of the supplement to Sage et al. (2018).
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor

from impasto.directions import Direction
from impasto.latents import Latent, check_count, shared_space, stack
from impasto.truncation import Centre, Truncation
from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Conditions

Space = Literal["z", "w"]

# The weights of variations form a square matrix.
MAX_VARIATIONS = 10_000


def blend(latents: Sequence[Latent], weights: Tensor, space: Space = "z") -> list[Latent]:
    """Return one weighted mixture of `latents` for each row of `weights`, which has the shape [M, len(latents)].

    In the space `"z"`, z and the conditions are mixed and then mapped, and the mixed z keeps the prior's
    distribution. This needs latents of equal truncation. In the space `"w"`, the mapped vectors are mixed.
    """
    sources = stack(latents)
    first = latents[0]
    weights = weights.to(sources.w)
    z = first.space.generator.prior.blend(weights, sources.z)
    c = weights @ sources.c

    if space == "w":
        w = torch.tensordot(weights, sources.w, dims=1)
        mixtures = _unstack(first, w, z, c, "interpolation")
    elif space == "z" and all(latent.truncation == first.truncation for latent in latents):
        offsets = torch.stack([latent.offset() for latent in latents])
        mixtures = _remap(first, z, c, torch.tensordot(weights, offsets, dims=1), "interpolation")
    else:
        raise ImpastoError("Interpolate in the space w, or in z between pictures of equal truncation.")

    slides = {field: torch.tensordot(weights, stacked, dims=1) for field, stacked in _stack_slides(latents).items()}
    return [
        replace(mixture, slides={field: rows[row] for field, rows in slides.items()})
        for row, mixture in enumerate(mixtures)
    ]


def interpolate(stops: Sequence[Latent], steps: int = 8, space: Space = "z") -> list[Latent]:
    """Return a path from each stop to the next, with `steps` pictures on each leg, both ends counted.

    The stops may differ in their seeds, their conditions or both. A stop between two legs appears once.
    """
    if len(stops) < 2:
        raise ImpastoError("Give at least two pictures to interpolate between.")
    check_count((len(stops) - 1) * (steps - 1) + 1)
    weights = _linear_weights(steps)
    path: list[Latent] = []
    for pair in pairwise(stops):
        leg = blend(pair, weights, space)
        path += leg[1:] if path else leg
    return path


def four_point(corners: Sequence[Latent], steps: int = 5, space: Space = "z") -> list[list[Latent]]:
    """Return the rows of a square grid between a top left, top right, bottom left and bottom right corner."""
    if len(corners) != 4:
        raise ImpastoError(f"A four-point grid needs four pictures, not {len(corners)}.")
    check_count(steps**2)
    weights = _linear_weights(steps)
    rows = []
    for top_and_bottom in weights:
        bilinear_weights = torch.kron(top_and_bottom[None], weights)
        rows.append(blend(corners, bilinear_weights, space))
    return rows


def mix(base: Latent, other: Latent, layers: Iterable[int]) -> Latent:
    """Return `base` with some layers of `other` (style mixing). Early layers hold the layout, late ones the colours."""
    shared_space([base, other])
    # Layers that were made for another shape would distort the picture.
    other = other.reshaped(base.aspect)
    layers = list(layers)
    layer_count = len(base.w)
    if not all(0 <= layer < layer_count for layer in layers):
        raise ImpastoError(f"This model has the layers 0 to {layer_count - 1}.")
    w = base.w.clone()
    w[layers] = other.w[layers]
    slides = {}
    for field, (base_slide, other_slide) in _stack_slides([base, other]).items():
        base_slide[layers] = other_slide[layers]
        slides[field] = base_slide
    return replace(base, w=w, origin={"edit": "style mixing"}, slides=slides)


def vicinity(
    latent: Latent, count: int = 8, amount: float = 1 / 3, seed: int = 0, across: str | None = None
) -> list[Latent]:
    """Return `count` variations of a picture, each moved `amount` of the way to a fresh z.

    If `across` names a field, each variation also moves towards a value of that field that is drawn from the
    dataset's frequencies. Another `seed` gives other variations.
    """
    _check_finite("amount", amount)
    if not 1 <= count <= MAX_VARIATIONS:
        raise ImpastoError(f"Ask for 1 to {MAX_VARIATIONS:,} variations of a picture, not {count:,}.")
    prior = latent.space.generator.prior
    fresh_z = prior.sample(count, torch.Generator().manual_seed(seed)).to(latent.z)
    # Row i mixes the picture's own z with the fresh z number i.
    own_weights = torch.full((count, 1), 1 - amount)
    fresh_weights = amount * torch.eye(count)
    weights = torch.cat([own_weights, fresh_weights], dim=1).to(latent.z)
    z = prior.blend(weights, torch.cat([latent.z[None], fresh_z]))

    c = latent.c.expand(count, -1)
    if across is not None:
        c = c.lerp(_redraw_field(latent, across, count, seed), amount)
        latent = _take_back_slides(latent, [across], amount)
    return _remap(latent, z, c, latent.offset(), "vicinity")


def transfer(latent: Latent, conditions: Conditions, amount: float = 1.0) -> Latent:
    """Return the picture with the same z, and the named fields moved `amount` of the way to the given values.

    An earlier shift between two values of those fields fades as they move, so the picture ends at the given values.
    """
    _check_finite("amount", amount)
    latent = _take_back_slides(latent, conditions, amount)
    target_c = latent.space.encode(conditions, base=latent.c)
    c = latent.c.lerp(target_c, amount)
    return _remap_one(latent, latent.z, c, latent.offset(), "transfer")


def shift(latent: Latent, direction: Direction, strength: float = 1.0) -> Latent:
    """Return the picture moved by `strength` times a direction. A negative strength moves the other way."""
    _check_finite("strength", strength)
    step = direction.steps_for(latent)
    z = latent.z + strength * step.z
    c = latent.c + strength * step.c
    offset = latent.offset() + strength * step.w
    slides = dict(latent.slides)
    for field in direction.fields:
        slides[field] = slides.get(field, 0) + strength * step.w / len(direction.fields)
    return _remap_one(replace(latent, slides=slides), z, c, offset, "shift")


def truncate(latent: Latent, psi: float, centre: Centre = "conditional", cutoff: int | None = None) -> Latent:
    """Return the picture under another truncation. The offset that an edit or an inversion added stays whole."""
    retruncated = replace(latent, truncation=Truncation.of(psi, centre, cutoff))
    return _remap_one(retruncated, latent.z, latent.c, latent.offset(), "truncation")


def _take_back_slides(latent: Latent, fields: Iterable[str], share: float) -> Latent:
    """Return the latent without a share of its earlier slides along some fields."""
    w = latent.w
    slides = dict(latent.slides)
    for field in latent.space.schema.select(fields).names:
        if field in slides:
            w = w - share * slides[field]
            slides[field] = (1 - share) * slides[field]
    return replace(latent, w=w, slides=slides)


def _stack_slides(latents: Sequence[Latent]) -> dict[str, Tensor]:
    """Return, for each field along which any of the latents has slid, all their slides as [N, layers, width]."""
    fields = {field for latent in latents for field in latent.slides}
    no_slide = torch.zeros_like(latents[0].w)
    return {field: torch.stack([latent.slides.get(field, no_slide) for latent in latents]) for field in fields}


def _redraw_field(latent: Latent, name: str, count: int, seed: int) -> Tensor:
    """Return `count` copies of a latent's c, in which one field has values drawn from the dataset's frequencies."""
    space = latent.space
    field = space.schema.field(name).name
    vectors = space.schema.split(latent.c[None].cpu().numpy())
    drawn = space.schema.split(space.typical(count, seed).cpu().numpy())
    vectors[field] = drawn[field]
    return space.to_device(space.schema.join(vectors, count))


def _remap(latent: Latent, z: Tensor, c: Tensor, offset: Tensor, edit: str) -> list[Latent]:
    """Return a latent for each row of z and c, truncated like `latent`, with `offset` added to its w."""
    w = latent.space.map(z, c, latent.truncation) + offset
    return _unstack(latent, w, z, c, edit)


def _remap_one(latent: Latent, z: Tensor, c: Tensor, offset: Tensor, edit: str) -> Latent:
    return _remap(latent, z[None], c[None], offset, edit)[0]


def _unstack(latent: Latent, w: Tensor, z: Tensor, c: Tensor, edit: str) -> list[Latent]:
    """Return a latent for each row of w, z and c, with the model and the truncation of `latent`."""
    return [replace(latent, w=w[row], z=z[row], c=c[row], origin={"edit": edit}) for row in range(len(w))]


def _linear_weights(steps: int) -> Tensor:
    """Return the weights, [steps, 2], of evenly spaced points from one end of a line to the other."""
    if steps < 2:
        raise ImpastoError("Give at least 2 steps: the first and the last picture.")
    t = torch.linspace(0, 1, steps)
    return torch.stack([1 - t, t], dim=1)


def _check_finite(name: str, value: float) -> None:
    if not math.isfinite(value):
        raise ImpastoError(f"The {name} is {value}. Give a number.")
