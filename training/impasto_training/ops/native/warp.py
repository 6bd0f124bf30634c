"""The kernel of csrc/kernels/warp.h, which reflects, upsamples and samples pictures for ADA."""

from functools import cache, lru_cache

import torch
from torch import Tensor

from impasto_training.ops.native import launch
from impasto_training.ops.native.arguments import TABLE_MARGIN, Grid, WarpArguments
from impasto_training.ops.native.launch import ceil_div

# A pixel is red, green, blue and one float of padding.
CHANNELS = 4
GPU_THREADS_PER_BLOCK = 128


def warp(x: Tensor, inverse: Tensor, taps: tuple[float, ...], size: int, samples: int, adjoint: bool) -> Tensor:
    """Take pictures [N, 4, size, size] to their samples [N, 4, samples, samples]. The adjoint goes the other way.

    `inverse` [N, 3, 3] maps output to input pixels, and `taps` are the twelve of the upsampling filter.
    """
    batch = inverse.shape[0]
    input_side = samples if adjoint else size
    output_side = size if adjoint else samples
    y = launch.empty_nhwc((batch, CHANNELS, output_side, output_side), x.device, torch.float32)
    tensors = {
        "table": _table(taps, x.device),
        "inverse": launch.checked(inverse, x.device, torch.float32, (batch, 3, 3)),
        "x": launch.checked(x, x.device, torch.float32, (batch, CHANNELS, input_side, input_side)),
        "y": y,
    }
    grid = _grid(batch, output_side, launch.on_gpu(x))
    arguments = WarpArguments(grid=grid, size=size, samples=samples, taps=_padded(taps))
    launch.launch("warp_adjoint" if adjoint else "warp", arguments, tensors, x.device, torch.float32)
    return y


@lru_cache
def _grid(batch: int, side: int, is_gpu: bool) -> Grid:
    """On a CPU a walk is a whole picture. On a GPU it is a square of 2 x 2 pixels, and those come in bands of four."""
    if not is_gpu:
        return Grid(batch=batch, channels=CHANNELS, walks=1, walks_per_team=1)
    squares_per_row = ceil_div(side, 2)
    bands = ceil_div(squares_per_row, 4)
    return Grid(batch=batch, channels=CHANNELS, walks=bands * 4 * squares_per_row, walks_per_team=GPU_THREADS_PER_BLOCK)


def _padded(taps: tuple[float, ...]) -> tuple[float, ...]:
    return (0.0, *taps, 0.0, 0.0, 0.0)


@cache
def _table(taps: tuple[float, ...], device: torch.device) -> Tensor:
    margin = (0.0,) * TABLE_MARGIN
    return torch.tensor((*margin, *_padded(taps), *margin), dtype=torch.float32, device=device)
