"""ADA's alias-free geometric transform: reflect, upsample twofold, sample bilinearly, downsample."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.augment.transforms import Array
from impasto_training.ops import Resample, twins

# The low-pass decomposition filter of Daubechies's symlet 6, scaled to sum to one.
SYM6 = np.array([
    0.015404109327027373, 0.0034907120842174702, -0.11799011114819057, -0.048311742585633,
    0.4910559419267466, 0.787641141030194, 0.3379294217276218, -0.07263752278646252,
    -0.021060292512300564, 0.04472490177066578, 0.0017677118642428036, -0.007800708325034148,
]) / np.sqrt(2)  # fmt: skip
BORDER = 3
UP = Resample.of(SYM6, (6, 5, 6, 5), up=2, gain=4)
DOWN = Resample.of(SYM6[::-1], (5 - 2 * BORDER,) * 4, down=2)
# Up to this size, dense matrix products beat 12-tap filters on three channels.
MATRIX_SIZE = 128
CPU_CHUNK_PIXELS = 4 * 64 * 64


def warp(images: Tensor, inverse: Array) -> Tensor:
    """Transform square images [N, C, H, H] by `inverse` [N, 3, 3], as `inverse_geometry` returns it."""
    # The wavelet filters reconstruct perfectly, so a picture that does not move can skip them.
    moved = np.flatnonzero((inverse != np.eye(3)).any(axis=(1, 2)))
    if not len(moved):
        return images
    # Work grows with the square of the margin, so pictures that need a similar one go together.
    margins = _margins(inverse, images.shape[2])
    moved = moved[np.argsort(margins[moved], kind="stable")]
    count = max(1, CPU_CHUNK_PIXELS // images.shape[2] ** 2) if images.is_cpu else len(moved)
    index = torch.from_numpy(moved).to(images.device)
    chunks = zip(
        images.index_select(0, index).split(count), np.split(moved, range(count, len(moved), count)), strict=True
    )
    warped = [_warp(chunk, inverse[rows], int(margins[rows].max())) for chunk, rows in chunks]
    return images.index_copy(0, index, torch.cat(warped))


def _warp(images: Tensor, inverse: Array, margin: int) -> Tensor:
    size = images.shape[2]
    if size <= MATRIX_SIZE:
        up, down = _matrices(size, images.dtype, images.device)
        unused = 2 * (size - 1 - margin)
        large = _both_sides(up[unused : len(up) - unused], images)
    else:
        large = UP(F.pad(images, [margin] * 4, mode="reflect"))
    grid = _grid(inverse, 2 * (size + 2 * BORDER), large)
    sampled = _Sample.apply(large, grid, large.shape, False)
    return _both_sides(down, sampled) if size <= MATRIX_SIZE else DOWN(sampled)


def _margins(inverse: Array, size: int) -> Array:
    """How far outside the picture each sample and its filters reach; it is reflected once at most."""
    half = (size - 1) / 2
    reach = np.abs(inverse[:, :2, :2]).sum(axis=2) * (half + BORDER + 1) + np.abs(inverse[:, :2, 2])
    return np.clip(np.ceil(reach.max(axis=1) - half) + BORDER + 1, 0, size - 1)


def _both_sides(matrix: Tensor, images: Tensor) -> Tensor:
    rows = (images @ matrix.t()).flatten(0, 1)
    return torch.bmm(matrix.expand(len(rows), -1, -1), rows).unflatten(0, images.shape[:2])


@lru_cache
@torch.inference_mode(False)
def _matrices(size: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """The vertical passes applied to identity matrices: reflection with upsampling, and downsampling."""
    reflected = F.pad(torch.eye(size, dtype=torch.float64)[None, None], (0, 0, size - 1, size - 1), mode="reflect")
    identity = torch.eye(2 * (size + 2 * BORDER), dtype=torch.float64)[None, None]
    up, down = twins.fir(reflected, *UP.passes[0]), twins.fir(identity, *DOWN.passes[0])
    return up[0, 0].to(device, dtype), down[0, 0].to(device, dtype)


def _grid(inverse: Array, size: int, source: Tensor) -> Tensor:
    """Where each upsampled output pixel lies in `source`, from -1 to 1."""
    # The even filter puts original pixels half an upsampled pixel off centre, on the way up and down.
    linear = inverse[:, :2, :2]
    offset = 2 * inverse[:, :2, 2] + 0.5 * linear.sum(axis=2) - 0.5
    affine = np.concatenate([linear, offset[:, :, None]], axis=2) * 2 / source.shape[2]
    by_x, by_y, shift = torch.from_numpy(affine).to(source.device, source.dtype).unbind(2)
    positions = (torch.arange(size, dtype=source.dtype, device=source.device) - (size - 1) / 2)[:, None]
    along, across = positions * by_x[:, None] + shift[:, None], positions * by_y[:, None]
    return (along.flatten(1)[:, None] + across.repeat(1, 1, size)).view(-1, size, size, 2)


class _Sample(torch.autograd.Function):
    """Bilinear sampling, or its adjoint. Each is linear and the other's gradient, which R1 needs twice."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, grid: Tensor, source_shape: torch.Size, adjoint: bool) -> Tensor:
        ctx.arguments = (grid, source_shape, not adjoint)
        if not adjoint:
            return F.grid_sample(x, grid, align_corners=False)
        source = x.new_empty(source_shape)
        return torch.ops.aten.grid_sampler_2d_backward(x, source, grid, 0, 0, False, [True, False])[0]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        return _Sample.apply(grads[0], *ctx.arguments), None, None, None
