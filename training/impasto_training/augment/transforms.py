"""ADA's random transforms, and the matrices that apply them.

See Karras et al. 2020, "Training Generative Adversarial Networks with Limited Data", appendix B. Nothing here reads a
value back from the device, and all transforms are drawn together, so a GPU needs few launches and can record them.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True)
class Transforms:
    """How much of each transform each picture gets, as tensors [N]. An amount of zero changes nothing."""

    # Pixel blitting
    flip: Tensor  # 0 or 1
    quarter_turns: Tensor  # 0 to 3
    whole_shift_x: Tensor  # As a share of the side. It is rounded to whole pixels.
    whole_shift_y: Tensor
    # General geometric transforms
    scale: Tensor  # log2 of the factor
    first_rotation: Tensor  # In radians
    stretch: Tensor  # log2 of the factor by which x grows and y shrinks
    second_rotation: Tensor
    shift_x: Tensor  # As a share of the side
    shift_y: Tensor
    # Colour transforms
    brightness: Tensor  # What is added to each colour
    contrast: Tensor  # log2 of the factor
    luma_flip: Tensor  # 0 or 1
    hue: Tensor  # In radians
    saturation: Tensor  # log2 of the factor


class Amount(NamedTuple):
    """How one field of `Transforms` is drawn.

    An `integer` is from 0 to `size` - 1, a `uniform` amount lies between -`size` and `size`, and a `normal` one has
    the standard deviation `size`.
    """

    group: str
    distribution: Literal["integer", "uniform", "normal"]
    size: float


# The paper's strengths. The order decides which random numbers each amount gets.
AMOUNTS = {
    "flip": Amount("blit", "integer", 2),
    "quarter_turns": Amount("blit", "integer", 4),
    "whole_shift_x": Amount("blit", "uniform", 0.125),
    "whole_shift_y": Amount("blit", "uniform", 0.125),
    "scale": Amount("geometry", "normal", 0.2),
    "first_rotation": Amount("geometry", "uniform", math.pi),
    "stretch": Amount("geometry", "normal", 0.2),
    "second_rotation": Amount("geometry", "uniform", math.pi),
    "shift_x": Amount("geometry", "normal", 0.125),
    "shift_y": Amount("geometry", "normal", 0.125),
    "brightness": Amount("colour", "normal", 0.2),
    "contrast": Amount("colour", "normal", 0.5),
    "luma_flip": Amount("colour", "integer", 2),
    "hue": Amount("colour", "uniform", math.pi),
    "saturation": Amount("colour", "normal", 1),
}
ROW_OF = {name: row for row, name in enumerate(AMOUNTS)}


class _AmountColumns(NamedTuple):
    """AMOUNTS as columns [amounts, 1]. A size is zero for an amount of another distribution, or of an unused group."""

    integer_sizes: Tensor
    uniform_sizes: Tensor
    normal_sizes: Tensor
    is_rotation: Tensor


@cache
def _amount_columns(groups: tuple[str, ...], device: torch.device) -> _AmountColumns:
    def sizes(distribution: str) -> Tensor:
        column = torch.zeros(len(AMOUNTS), 1)
        for row, amount in enumerate(AMOUNTS.values()):
            if amount.distribution == distribution and amount.group in groups:
                column[row] = amount.size
        return column.to(device)

    is_rotation = torch.tensor([[name.endswith("_rotation")] for name in AMOUNTS], device=device)
    return _AmountColumns(sizes("integer"), sizes("uniform"), sizes("normal"), is_rotation)


def draw(count: int, p: Tensor, groups: Collection[str], rng: torch.Generator) -> Transforms:
    """Draw transforms for `count` pictures, on the device of `p`. Each one of `groups` applies with probability p."""
    columns = _amount_columns(tuple(groups), p.device)
    uniform, chance = torch.rand(2, len(AMOUNTS), count, generator=rng, device=p.device)
    normal = torch.empty_like(uniform).normal_(generator=rng)

    # In each row, two of these three terms are zero.
    integer_amounts = (columns.integer_sizes * uniform).floor()
    uniform_amounts = columns.uniform_sizes * (2 * uniform - 1)
    normal_amounts = columns.normal_sizes * normal
    amounts = integer_amounts + uniform_amounts + normal_amounts

    # A shift applies along both axes or along neither.
    chance[ROW_OF["whole_shift_y"]] = chance[ROW_OF["whole_shift_x"]]
    chance[ROW_OF["shift_y"]] = chance[ROW_OF["shift_x"]]
    # Of the rotations before and after the stretch, at least one applies with probability p.
    rotation_p = 1 - (1 - p).sqrt()
    applies = chance < torch.where(columns.is_rotation, rotation_p, p)
    return Transforms(**dict(zip(AMOUNTS, amounts * applies, strict=True)))


def inverse_geometry(drawn: Transforms, size: int) -> Tensor:
    """Return matrices [N, 3, 3] from output to input pixels, with the origin at the centre, x right and y down."""
    # The three rotations, and the two shifts of each kind, are stacked because that takes fewer launches.
    angles = torch.stack([drawn.quarter_turns * (math.pi / 2), drawn.first_rotation, drawn.second_rotation])
    quarter_turn, first_rotation, second_rotation = torch.stack([angles.cos(), angles.sin()], dim=1)
    shifts = torch.stack([drawn.whole_shift_x, drawn.whole_shift_y, drawn.shift_x, drawn.shift_y])
    whole_shift, shift = (shifts * -size).chunk(2)
    zero = torch.zeros_like(drawn.flip)
    one = torch.ones_like(drawn.flip)

    # Each of the four factors below is the upper two rows of an affine matrix.
    mirror = 1 - 2 * drawn.flip
    cos, sin = quarter_turn.round()
    flip_and_turn = [
        (mirror * cos, mirror * -sin, zero),
        (sin, cos, zero),
    ]

    whole_x, whole_y = whole_shift.round()
    cos, sin = first_rotation * torch.exp2(-drawn.scale)
    shift_scale_and_rotate = [
        (cos, -sin, whole_x),
        (sin, cos, whole_y),
    ]

    width = torch.exp2(-drawn.stretch)
    cos, sin = second_rotation
    stretch_and_rotate = [
        (width * cos, width * -sin, zero),
        (sin / width, cos / width, zero),
    ]

    shift_x, shift_y = shift
    shift_finely = [
        (one, zero, shift_x),
        (zero, one, shift_y),
    ]

    entries: list[Tensor] = []
    for top_row, middle_row in (flip_and_turn, shift_scale_and_rotate, stretch_and_rotate, shift_finely):
        entries += [*top_row, *middle_row, zero, zero, one]
    first, second, third, fourth = torch.stack(entries, dim=1).view(-1, 4, 3, 3).unbind(1)
    return first @ second @ third @ fourth


def colour(drawn: Transforms) -> Tensor:
    """Return matrices [N, 3, 4] from (r, g, b, 1) to (r, g, b).

    Every colour transform acts on the luma axis (1, 1, 1), on the chroma plane across it, or on both alike. Their
    product is therefore a weighted sum of four fixed matrices.
    """
    luma_gain = torch.exp2(drawn.contrast) * (1 - 2 * drawn.luma_flip)
    chroma_gain = torch.exp2(drawn.contrast + drawn.saturation)
    weights = [luma_gain, chroma_gain * drawn.hue.cos(), chroma_gain * drawn.hue.sin(), luma_gain * drawn.brightness]
    return (torch.stack(weights, dim=1) @ _colour_basis(luma_gain.device)).view(-1, 3, 4)


@cache
def _colour_basis(device: torch.device) -> Tensor:
    """Return the four matrices of `colour`, each flattened to a row."""
    identity = torch.eye(3)
    onto_luma = torch.full((3, 3), 1 / 3)
    luma_axis = torch.full((1, 3), 1 / 3).sqrt()

    basis = torch.zeros(4, 3, 4)
    basis[0, :, :3] = onto_luma
    basis[1, :, :3] = identity - onto_luma  # Onto the chroma plane.
    basis[2, :, :3] = torch.linalg.cross(identity, luma_axis)  # A quarter turn in that plane.
    basis[3, :, 3] = 1  # A grey offset.
    return basis.flatten(1).to(device)


def recolour(images: Tensor, matrices: Tensor) -> Tensor:
    """Transform the colours of pictures [N, 3, H, W] by matrices [N, 3, 4]."""
    batch, _, height, width = images.shape
    transposed = matrices.to(images.dtype).mT
    linear = transposed[:, :3]
    offset = transposed[:, 3:]

    # A product that is three wide leaves most of a processor idle. So a few pixels go together, as one row, through
    # a block-diagonal matrix.
    together = math.gcd(height * width, 8)
    identity = torch.eye(together, dtype=images.dtype, device=images.device)
    blocks = identity[:, None, :, None] * linear[:, None, :, None]
    block_diagonal = blocks.reshape(batch, 3 * together, 3 * together)
    rows = images.permute(0, 2, 3, 1).reshape(batch, -1, 3 * together)
    rows = torch.baddbmm(offset.repeat(1, 1, together), rows, block_diagonal)
    return rows.view(batch, height, width, 3).permute(0, 3, 1, 2)
