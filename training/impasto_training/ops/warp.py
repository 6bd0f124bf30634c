"""ADA's alias-free geometric transform: reflect, upsample twofold, sample bilinearly, downsample."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.ops import kernels, launch, native, reference

# The low-pass decomposition filter of Daubechies's symlet 6, scaled to sum to one.
SYM6 = np.array([
    0.015404109327027373, 0.0034907120842174702, -0.11799011114819057, -0.048311742585633,
    0.4910559419267466, 0.787641141030194, 0.3379294217276218, -0.07263752278646252,
    -0.021060292512300564, 0.04472490177066578, 0.0017677118642428036, -0.007800708325034148,
]) / np.sqrt(2)  # fmt: skip
BORDER = 3
# Each is a vertical and a horizontal pass of `fir`.
UP, DOWN = (
    ((taps, axis, (1, 1, 1, 0, 0)), (taps, (1, 1, 1, 0, 0), axis))
    for taps, axis in [
        (tuple((2 * SYM6[::-1]).tolist()), (12, 2, 1, 6, 5)),
        (tuple(SYM6.tolist()), (12, 1, 2, 5 - 2 * BORDER, 5 - 2 * BORDER)),
    ]
)
# Up to this size, dense matrix products beat plain 12-tap filters on three channels.
MATRIX_SIZE = 128
CPU_CHUNK_PIXELS = 4 * 64 * 64


def at_once(images: Tensor, inverse: Tensor) -> Tensor:
    """By the kernels, which never make the reflected or the upsampled picture, and read nothing back."""
    size = images.shape[2]
    pixels = F.pad(images.permute(0, 2, 3, 1), (0, 1)).permute(0, 3, 1, 2)
    sampled = _Warp.apply(pixels, inverse.to(images.dtype), size, False)
    # To the vertical pass, a row's pixels are just more channels, which fill a CPU's vectors.
    n, _, side, _ = sampled.shape
    merged = 4 if not launch.on_gpu(images) and side % 4 == 0 else 1
    wide = sampled.permute(0, 2, 3, 1).reshape(n, side, side // merged, 4 * merged).permute(0, 3, 1, 2)
    rows = kernels.fir(wide, *DOWN[0], None).permute(0, 2, 3, 1).reshape(n, size, side, 4).permute(0, 3, 1, 2)
    return kernels.fir(rows, *DOWN[1], None)[:, :3]


class _Warp(torch.autograd.Function):
    """It is linear, so it and its adjoint are each other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, inverse: Tensor, size: int, adjoint: bool) -> Tensor:
        ctx.arguments = (inverse, size, not adjoint)
        return native.warp(x, inverse, UP[0][0], size, 2 * (size + 2 * BORDER), adjoint)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        return _Warp.apply(grads[0], *ctx.arguments), None, None, None


def in_steps(images: Tensor, inverse: Tensor) -> Tensor:
    """The twin. Work grows with the square of the margin, so pictures that need a similar one go together."""
    margins, order = _margins(inverse, images.shape[2]).sort(stable=True)
    count = max(1, CPU_CHUNK_PIXELS // images.shape[2] ** 2) if images.is_cpu else len(images)
    chunks = zip(
        images[order].split(count), inverse.to(images.dtype)[order].split(count), margins.split(count), strict=True
    )
    return torch.cat([_warp(chunk, matrices, int(margin[-1])) for chunk, matrices, margin in chunks])[order.argsort()]


def _warp(images: Tensor, inverse: Tensor, margin: int) -> Tensor:
    size = images.shape[2]
    if size <= MATRIX_SIZE:
        up, down = _matrices(size, images.dtype, images.device)
        unused = 2 * (size - 1 - margin)
        large = _both_sides(up[unused : len(up) - unused], images)
    else:
        large = reference.fir(reference.fir(F.pad(images, [margin] * 4, mode="reflect"), *UP[0]), *UP[1])
    sampled = _Sample.apply(large, _grid(inverse, 2 * (size + 2 * BORDER), large.shape[2]), large.shape, False)
    return (
        _both_sides(down, sampled) if size <= MATRIX_SIZE else reference.fir(reference.fir(sampled, *DOWN[0]), *DOWN[1])
    )


def _margins(inverse: Tensor, size: int) -> Tensor:
    """How far outside the picture each sample and its filters reach; it is reflected once at most."""
    half = (size - 1) / 2
    reach = inverse[:, :2, :2].abs().sum(dim=2) * (half + BORDER + 1) + inverse[:, :2, 2].abs()
    return ((reach.amax(dim=1) - half).ceil() + BORDER + 1).clamp(0, size - 1)


def _both_sides(matrix: Tensor, images: Tensor) -> Tensor:
    rows = (images @ matrix.t()).flatten(0, 1)
    return torch.bmm(matrix.expand(len(rows), -1, -1), rows).unflatten(0, images.shape[:2])


@lru_cache
@torch.inference_mode(False)
def _matrices(size: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """The vertical passes applied to identity matrices: reflection with upsampling, and downsampling."""
    reflected = F.pad(torch.eye(size, dtype=torch.float64)[None, None], (0, 0, size - 1, size - 1), mode="reflect")
    identity = torch.eye(2 * (size + 2 * BORDER), dtype=torch.float64)[None, None]
    up, down = reference.fir(reflected, *UP[0]), reference.fir(identity, *DOWN[0])
    return up[0, 0].to(device, dtype), down[0, 0].to(device, dtype)


def _grid(inverse: Tensor, size: int, source_size: int) -> Tensor:
    """Where each upsampled output pixel lies in the source, from -1 to 1."""
    # The even filter puts original pixels half an upsampled pixel off centre, on the way up and down.
    linear = inverse[:, :2, :2]
    offset = 2 * inverse[:, :2, 2] + 0.5 * linear.sum(dim=2) - 0.5
    by_x, by_y, shift = (part * 2 / source_size for part in (*linear.unbind(2), offset))
    positions = (torch.arange(size, dtype=inverse.dtype, device=inverse.device) - (size - 1) / 2)[:, None]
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
