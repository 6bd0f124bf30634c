"""ADA's random transforms as matrices (Karras et al. 2020, "Training GANs with Limited Data", appendix B)."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor


@dataclass(frozen=True)
class Transforms:
    """Each transform's amount per sample, [N] or [2, N]. Zero changes nothing; factors are log2."""

    flip: Tensor
    quarter_turns: Tensor
    whole_shift: Tensor
    scale: Tensor
    first_turn: Tensor
    stretch: Tensor
    second_turn: Tensor
    shift: Tensor
    brightness: Tensor
    contrast: Tensor
    luma_flip: Tensor
    hue: Tensor
    saturation: Tensor


# Each amount's group, distribution and size, in the order above. The two shifts have two amounts each.
AMOUNTS = [
    ("blit", "whole", 2), ("blit", "whole", 4), ("blit", "uniform", 0.125), ("blit", "uniform", 0.125),
    ("geometry", "normal", 0.2), ("geometry", "turn", math.pi), ("geometry", "normal", 0.2),
    ("geometry", "turn", math.pi), ("geometry", "normal", 0.125), ("geometry", "normal", 0.125),
    ("colour", "normal", 0.2), ("colour", "normal", 0.5), ("colour", "whole", 2), ("colour", "uniform", math.pi),
    ("colour", "normal", 1),
]  # fmt: skip


@cache
def _sizes(groups: tuple[str, ...], device: torch.device) -> Tensor:
    """For each distribution, [amounts, 1]: the sizes of its amounts, and zeros for the others."""
    kinds = [("whole",), ("uniform", "turn"), ("normal",), ("turn",)]
    rows = [[size * (kind in each and group in groups) for group, kind, size in AMOUNTS] for each in kinds]
    return torch.tensor(rows, device=device)[:, :, None]


def draw(count: int, p: Tensor, groups: Collection[str], rng: torch.Generator) -> Transforms:
    """Apply each transform of `groups` with probability p, at the paper's strengths. All stays on p's device."""
    whole, uniform, normal, turns = _sizes(tuple(groups), p.device)
    u, chance = torch.rand(2, len(AMOUNTS), count, generator=rng, device=p.device)
    chance[3], chance[9] = chance[2], chance[8]
    amounts = (whole * u).floor() + uniform * (2 * u - 1) + normal * torch.empty_like(u).normal_(generator=rng)
    # Of the turns before and after stretching, at least one happens with probability p.
    a = amounts * (chance < torch.where(turns > 0, 1 - (1 - p).sqrt(), p))
    return Transforms(a[0], a[1], a[2:4], a[4], a[5], a[6], a[7], a[8:10], *a[10:])


def inverse_geometry(t: Transforms, size: int) -> Tensor:
    """[N, 3, 3], from output to input pixels, with the origin at the centre, x right and y down."""
    angles = torch.stack([t.quarter_turns * (math.pi / 2), t.first_turn, t.second_turn])
    turns = torch.stack([angles.cos(), angles.sin()], dim=1)
    (cos0, sin0), (cos1, sin1), (cos2, sin2) = turns[0].round(), turns[1] * torch.exp2(-t.scale), turns[2]
    zero, one, mirror, wide = torch.zeros_like(t.flip), torch.ones_like(t.flip), 1 - 2 * t.flip, torch.exp2(-t.stretch)
    whole, shift = (t.whole_shift * -size).round(), t.shift * -size
    factors = [
        (mirror * cos0, mirror * -sin0, zero, sin0, cos0, zero),
        (cos1, -sin1, whole[0], sin1, cos1, whole[1]),
        (wide * cos2, wide * -sin2, zero, sin2 / wide, cos2 / wide, zero),
        (one, zero, shift[0], zero, one, shift[1]),
    ]
    entries = torch.stack([entry for rows in factors for entry in (*rows, zero, zero, one)], dim=1)
    blit, turn, stretch, move = entries.view(-1, 4, 3, 3).unbind(1)
    return blit @ turn @ stretch @ move


@cache
def _colour_basis(device: torch.device) -> Tensor:
    """Onto the luma axis, onto the chroma plane, the quarter turn in that plane, and a grey offset."""
    eye, luma = torch.eye(3), torch.full((3, 3), 1 / 3)
    linear = torch.stack([luma, eye - luma, torch.linalg.cross(eye, luma.sqrt()), 0 * eye])
    offset = torch.tensor([0.0, 0, 0, 1])[:, None, None].expand(-1, 3, 1)
    return torch.cat([linear, offset], dim=2).flatten(1).to(device)


def colour(t: Transforms) -> Tensor:
    """[N, 3, 4], from (r, g, b, 1) to (r, g, b). Each step acts on the luma axis, the chroma plane or both."""
    luma, chroma = torch.exp2(t.contrast) * (1 - 2 * t.luma_flip), torch.exp2(t.contrast + t.saturation)
    shares = torch.stack([luma, chroma * t.hue.cos(), chroma * t.hue.sin(), luma * t.brightness], dim=1)
    return (shares @ _colour_basis(shares.device)).view(-1, 3, 4)
