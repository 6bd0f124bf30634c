"""The operators that the networks are made of. Each runs as a kernel where it can, and otherwise as its reference.

Networks import from here and from layer_spec.py. The other modules are, from the top down:

    availability.py     decides between kernels and references
    parity.py           the self-check, which compares the two on the cases of parity_cases.py
    fused.py, warp.py   the fused layer and ADA's warp, each with its gradients and its reference
    conv.py             convolution with fast second derivatives
    registered.py       the two basic kernels as PyTorch operators; reference.py has their references
    native/             builds and launches the kernels, whose C++ and CUDA source is in csrc/
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from impasto_training.ops import conv, fused, reference, registered, warp
from impasto_training.ops.availability import has_kernels, kernel_problem, reference_path
from impasto_training.ops.filters import FirAxis, FirPass
from impasto_training.ops.layer_spec import LayerOperands, LayerSpec
from impasto_training.ops.native import launch

__all__ = [
    "Resample",
    "bias_act",
    "conv2d",
    "has_kernels",
    "kernel_problem",
    "layer",
    "prepack_weight",
    "reference_path",
    "transform",
]

# On a CPU, picking out the pictures that move pays only if fewer than this share of a batch do.
MOST_MOVED_SHARE = 0.9


def bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    *,
    scale: Tensor | None = None,
    slope: float = 1.0,
    gain: float = 1.0,
    clamp: float | None = None,
) -> Tensor:
    """Return clamp(gain * leaky_relu(x * scale + bias)), for x [N, C, H, W], and float32 bias [C] and scale [N, C]."""
    operator = registered.bias_act if has_kernels(x.device, x.dtype) else reference.bias_act
    return operator(x, scale=scale, bias=bias, slope=slope, gain=gain, clamp=math.inf if clamp is None else clamp)


def layer(operands: LayerOperands, spec: LayerSpec) -> tuple[Tensor, Tensor]:
    """Return y and rgb of the layer that layer_spec.py describes. An output that `spec` does not make is None."""
    if has_kernels(operands.x.device, spec.dtype or operands.x.dtype):
        outputs = fused.layer_fused(operands, spec)
    else:
        outputs = fused.layer_in_steps(operands, spec)
    # Callers know from their spec which outputs exist, and are spared a check of each.
    return outputs  # type: ignore[return-value]


def conv2d(x: Tensor, weight: Tensor, stride: int = 1, padding: int = 0, transposed: bool = False) -> Tensor:
    """Compute PyTorch's `conv2d` or `conv_transpose2d`, without a bias, and with fast second derivatives."""
    keeps_size = stride == 1 and padding == 1 and not transposed
    uses_winograd = (
        keeps_size
        and not launch.on_gpu(x)
        and has_kernels(x.device, x.dtype)
        and not registered.is_traced(x)
        and conv.suits_winograd(x.shape, weight)
    )
    return conv.convolve(x, weight, conv.Convolution(stride, padding, transposed, uses_winograd))


def prepack_weight(weight: Tensor, side: int) -> Tensor:
    """Return a 3 x 3 weight in the memory order in which `conv2d` reads it, for pictures of `side` pixels.

    For a weight that will not change, this spares a copy at each call.
    """
    input_shape = (1, weight.shape[1], side, side)
    if launch.on_gpu(weight) or not conv.suits_winograd(input_shape, weight):
        return weight
    taps_first = weight.permute(2, 3, 1, 0).contiguous()
    return taps_first.permute(3, 2, 0, 1)


def transform(images: Tensor, inverse: Tensor) -> Tensor:
    """Move square pictures [N, 3, H, H] without aliasing. `inverse` [N, 3, 3] maps output to input pixels."""
    if images.is_mps:  # Apple's GPUs lack the adjoint of bilinear sampling.
        return transform(images.cpu(), inverse.cpu()).to(images.device)
    is_fused = (
        images.dtype == torch.float32 and has_kernels(images.device, images.dtype) and not registered.is_traced(images)
    )
    warp_images = warp.warp_fused if is_fused else warp.warp_in_steps
    if launch.on_gpu(images):
        return warp_images(images, inverse)

    # The wavelet filters reconstruct perfectly, so a picture that does not move can skip them.
    moves = (inverse != torch.eye(3, device=inverse.device)).flatten(1).any(dim=1)
    (moved,) = moves.nonzero(as_tuple=True)
    if len(moved) == 0:
        return images
    if len(moved) > MOST_MOVED_SHARE * len(images):
        return warp_images(images, inverse)
    warped = warp_images(images.index_select(0, moved), inverse[moved])
    return images.index_copy(0, moved, warped)


@dataclass(frozen=True)
class Resample:
    """FIR resampling of tensors [N, C, H, W], in one pass or in a vertical and a horizontal one."""

    passes: tuple[FirPass, ...]

    @classmethod
    def of(
        cls, taps: ArrayLike, padding: tuple[int, int, int, int], up: int = 1, down: int = 1, gain: float = 1.0
    ) -> "Resample":
        """Describe upsampling, padding, convolution with `taps`, and downsampling.

        The taps are 2-D, or 1-D to be applied along both axes. `padding` is left, right, top and bottom.
        """
        # A pass correlates, so convolving takes the taps in reverse.
        kernel = np.flip(np.asarray(taps, np.float64))
        is_separable = kernel.ndim == 1
        gain_per_pass = gain**0.5 if is_separable else gain
        flat_taps = tuple((kernel.ravel() * gain_per_pass).tolist())

        left, right, top, bottom = padding
        vertical = FirAxis(taps=kernel.shape[0], up=up, down=down, pad_before=top, pad_after=bottom)
        horizontal = FirAxis(taps=kernel.shape[-1], up=up, down=down, pad_before=left, pad_after=right)
        if is_separable:
            return cls((FirPass(flat_taps, vertical=vertical), FirPass(flat_taps, horizontal=horizontal)))
        return cls((FirPass(flat_taps, vertical, horizontal),))

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        """Return x resampled, plus `addend`."""
        fir = registered.fir if has_kernels(x.device, x.dtype) else reference.fir
        *first_passes, last_pass = self.passes
        for fir_pass in first_passes:
            x = fir(x, *fir_pass)
        return fir(x, *last_pass, addend)

    def fork(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return x and x resampled. Where both are used, this spares the pass that would add their gradients."""
        uses_kernel = has_kernels(x.device, x.dtype) and not registered.is_traced(x)
        if uses_kernel and x.requires_grad and len(self.passes) == 1:
            return registered.fork(x, *self.passes[0])
        return x, self(x)
