"""ADA's geometric transform without aliasing: reflect, upsample twofold, sample bilinearly, and downsample.

See Karras et al. 2020, "Training Generative Adversarial Networks with Limited Data", appendix B. Pictures are square,
[N, 3, size, size], and `inverse` [N, 3, 3] maps output to input pixels, with the origin at the centre.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.ops import reference, registered
from impasto_training.ops.filters import FirAxis, FirPass
from impasto_training.ops.native import launch
from impasto_training.ops.native import warp as native_warp

# The low-pass decomposition filter of Daubechies's symlet 6, scaled to sum to one.
SYM6 = np.array([
    0.015404109327027373, 0.0034907120842174702, -0.11799011114819057, -0.048311742585633,
    0.4910559419267466, 0.787641141030194, 0.3379294217276218, -0.07263752278646252,
    -0.021060292512300564, 0.04472490177066578, 0.0017677118642428036, -0.007800708325034148,
]) / np.sqrt(2)  # fmt: skip

# Samples are taken this many output pixels beyond each edge, because the downsampling filter reaches that far.
BORDER = 3

UP_TAPS = tuple((2 * SYM6[::-1]).tolist())
UP_AXIS = FirAxis(taps=12, up=2, pad_before=6, pad_after=5)
UP_VERTICALLY = FirPass(UP_TAPS, vertical=UP_AXIS)
UP_HORIZONTALLY = FirPass(UP_TAPS, horizontal=UP_AXIS)

DOWN_TAPS = tuple(SYM6.tolist())
DOWN_AXIS = FirAxis(taps=12, down=2, pad_before=5 - 2 * BORDER, pad_after=5 - 2 * BORDER)
DOWN_VERTICALLY = FirPass(DOWN_TAPS, vertical=DOWN_AXIS)
DOWN_HORIZONTALLY = FirPass(DOWN_TAPS, horizontal=DOWN_AXIS)

# Up to this side, the reference filters by dense matrix products, which beat 12 taps on three channels.
LARGEST_SIZE_FOR_MATRICES = 128
# On a CPU the reference takes about this many pixels at a time, so that its intermediate results stay in the cache.
CPU_CHUNK_PIXELS = 4 * 64 * 64


def _sample_count(size: int) -> int:
    """Return how many samples are taken along each side of a picture."""
    return 2 * (size + 2 * BORDER)


def warp_fused(images: Tensor, inverse: Tensor) -> Tensor:
    """Warp with the kernels, which make neither the reflected nor the upsampled picture, and read nothing back."""
    size = images.shape[2]
    with_fourth_channel = F.pad(images.permute(0, 2, 3, 1), (0, 1)).permute(0, 3, 1, 2)
    samples = _Warp.apply(with_fourth_channel, inverse.to(images.dtype), size, False)

    # To the vertical pass, neighbouring pixels of a row are just more channels, and sixteen fill a CPU's vectors.
    merges_pixels = not launch.on_gpu(images) and samples.shape[3] % 4 == 0
    samples = _regroup_rows(samples, channels=16 if merges_pixels else 4)
    shortened = _regroup_rows(registered.fir(samples, *DOWN_VERTICALLY), channels=4)
    return registered.fir(shortened, *DOWN_HORIZONTALLY)[:, :3]


def _regroup_rows(x: Tensor, channels: int) -> Tensor:
    """View each row of an NHWC tensor as pixels of `channels` channels."""
    batch, old_channels, height, old_width = x.shape
    width = old_width * old_channels // channels
    return x.permute(0, 2, 3, 1).reshape(batch, height, width, channels).permute(0, 3, 1, 2)


class _Warp(torch.autograd.Function):
    """The warp kernel, or its adjoint. Both are linear, so each is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, inverse: Tensor, size: int, adjoint: bool) -> Tensor:
        ctx.backward_arguments = (inverse, size, not adjoint)
        return native_warp.warp(x, inverse, UP_TAPS, size, _sample_count(size), adjoint)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        (dy,) = gradients
        return _Warp.apply(dy, *ctx.backward_arguments), None, None, None


def warp_in_steps(images: Tensor, inverse: Tensor) -> Tensor:
    """Warp in plain PyTorch. This is the reference.

    Work grows with the square of the reflected margin, so pictures that need a similar margin are warped together.
    """
    size = images.shape[2]
    margins, order = _margins(inverse, size).sort(stable=True)
    chunk_size = max(1, CPU_CHUNK_PIXELS // size**2) if images.is_cpu else len(images)
    image_chunks = images[order].split(chunk_size)
    inverse_chunks = inverse.to(images.dtype)[order].split(chunk_size)
    widest_margins = [int(chunk[-1]) for chunk in margins.split(chunk_size)]
    warped = [_warp_chunk(*chunk) for chunk in zip(image_chunks, inverse_chunks, widest_margins, strict=True)]
    return torch.cat(warped)[order.argsort()]


def _margins(inverse: Tensor, size: int) -> Tensor:
    """Return how far outside of each picture its samples and their filters reach. It is reflected once at most."""
    half = (size - 1) / 2
    linear = inverse[:, :2, :2]
    translation = inverse[:, :2, 2]
    reach = linear.abs().sum(dim=2) * (half + BORDER + 1) + translation.abs()
    beyond_edge = (reach.amax(dim=1) - half).ceil()
    return (beyond_edge + BORDER + 1).clamp(0, size - 1)


def _warp_chunk(images: Tensor, inverse: Tensor, margin: int) -> Tensor:
    size = images.shape[2]
    upsampled = _reflect_and_upsample(images, margin)
    grid = _sampling_grid(inverse, _sample_count(size), source_size=upsampled.shape[2])
    samples = _BilinearSample.apply(upsampled, grid, upsampled.shape, False)
    return _downsample(samples, size)


def _reflect_and_upsample(images: Tensor, margin: int) -> Tensor:
    size = images.shape[2]
    if size > LARGEST_SIZE_FOR_MATRICES:
        reflected = F.pad(images, [margin] * 4, mode="reflect")
        return reference.fir(reference.fir(reflected, *UP_VERTICALLY), *UP_HORIZONTALLY)
    matrix = _upsampling_matrix(size, images.dtype, images.device)
    unused_rows = 2 * (size - 1 - margin)
    return _apply_to_both_axes(matrix[unused_rows : len(matrix) - unused_rows], images)


def _downsample(samples: Tensor, size: int) -> Tensor:
    if size > LARGEST_SIZE_FOR_MATRICES:
        return reference.fir(reference.fir(samples, *DOWN_VERTICALLY), *DOWN_HORIZONTALLY)
    return _apply_to_both_axes(_downsampling_matrix(size, samples.dtype, samples.device), samples)


def _apply_to_both_axes(matrix: Tensor, images: Tensor) -> Tensor:
    """Return matrix @ picture @ matrix.T, for each channel of each picture."""
    planes = (images @ matrix.t()).flatten(0, 1)
    planes = torch.bmm(matrix.expand(len(planes), -1, -1), planes)
    return planes.unflatten(0, images.shape[:2])


# Both matrices are cached, so they must not be inference tensors, which training could not use later.
@lru_cache
@torch.inference_mode(False)
def _upsampling_matrix(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Return the matrix that reflects a column once on each side, and upsamples it."""
    identity = torch.eye(size, dtype=torch.float64)[None, None]
    reflected = F.pad(identity, (0, 0, size - 1, size - 1), mode="reflect")
    return reference.fir(reflected, *UP_VERTICALLY)[0, 0].to(device, dtype)


@lru_cache
@torch.inference_mode(False)
def _downsampling_matrix(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Return the matrix that takes a column of samples to a column of `size` pixels."""
    identity = torch.eye(_sample_count(size), dtype=torch.float64)[None, None]
    return reference.fir(identity, *DOWN_VERTICALLY)[0, 0].to(device, dtype)


def _sampling_grid(inverse: Tensor, samples: int, source_size: int) -> Tensor:
    """Return [N, samples, samples, 2]: where each sample lies in the upsampled picture, from -1 to 1."""
    linear = inverse[:, :2, :2]
    # A filter of even length puts the original pixels half an upsampled pixel off centre, on the way up and down.
    offset = 2 * inverse[:, :2, 2] + 0.5 * linear.sum(dim=2) - 0.5
    by_column = linear[:, :, 0] * 2 / source_size
    by_row = linear[:, :, 1] * 2 / source_size
    origin = offset * 2 / source_size

    positions = torch.arange(samples, dtype=inverse.dtype, device=inverse.device) - (samples - 1) / 2
    column_terms = positions[:, None] * by_column[:, None] + origin[:, None]
    row_terms = positions[:, None] * by_row[:, None]
    # Broadcasting over a last dimension of two is slow, so whole rows are added.
    grid = column_terms.flatten(1)[:, None] + row_terms.repeat(1, 1, samples)
    return grid.view(-1, samples, samples, 2)


class _BilinearSample(torch.autograd.Function):
    """Bilinear sampling, or its adjoint. R1 differentiates it twice, which PyTorch's `grid_sample` does not allow."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, grid: Tensor, source_shape: torch.Size, adjoint: bool) -> Tensor:
        ctx.backward_arguments = (grid, source_shape, not adjoint)
        if not adjoint:
            return F.grid_sample(x, grid, align_corners=False)
        dsource, _ = torch.ops.aten.grid_sampler_2d_backward(
            x,
            x.new_empty(source_shape),
            grid,
            interpolation_mode=0,  # Bilinear.
            padding_mode=0,  # Zeros.
            align_corners=False,
            output_mask=[True, False],
        )
        return dsource

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        (dy,) = gradients
        return _BilinearSample.apply(dy, *ctx.backward_arguments), None, None, None
