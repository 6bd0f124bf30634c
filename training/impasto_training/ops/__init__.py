"""The networks' operators. Each runs as a kernel where that builds and passes its check, else as its twin.

IMPASTO_KERNELS=off always uses the twins; IMPASTO_KERNELS=require makes a fallback an error.
"""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_training.ops import conv, fused, kernels, launch, parity, reference, warp
from impasto_training.ops.layer_spec import LayerOperands, LayerSpec

log = logging.getLogger("impasto")
_is_plain = False


@contextmanager
def reference_path() -> Iterator[None]:
    """Use the twins within the block."""
    global _is_plain
    before, _is_plain = _is_plain, True
    try:
        yield
    finally:
        _is_plain = before


@cache
def kernel_problem(device: torch.device, dtype: torch.dtype) -> str | None:
    """Build and check the kernels, once per process. Returns why they are not used, if they are not."""
    mode = os.environ.get("IMPASTO_KERNELS") or "auto"
    if mode not in ("auto", "off", "require"):
        raise ImpastoError(f"IMPASTO_KERNELS is '{mode}'. Set it to auto, off or require.")
    if mode == "off":
        return "IMPASTO_KERNELS is off"
    if mode == "auto" and device.type not in ("cpu", "cuda"):
        return f"there are none for {device.type}"
    try:
        parity.check_once(device, dtype)
    except (RuntimeError, OSError) as error:
        if mode == "require":
            raise ImpastoError(f"IMPASTO_KERNELS is require, but the kernels for {device} fail: {error}") from None
        log.warning(f"Using slower, plain PyTorch in place of the {dtype} kernels for {device}: {error}")
        return str(error)
    return None


def has_kernels(device: torch.device, dtype: torch.dtype) -> bool:
    if _is_plain or torch.compiler.is_exporting() or dtype not in launch.DTYPES:
        return False
    return kernel_problem(device, dtype) is None


def bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    *,
    scale: Tensor | None = None,
    slope: float = 1.0,
    gain: float = 1.0,
    clamp: float | None = None,
) -> Tensor:
    """clamp(gain * leaky_relu(x * scale + bias)), for x [N, C, H, W] and float32 bias [C] and scale [N, C]."""
    run = kernels.bias_act if has_kernels(x.device, x.dtype) else reference.bias_act
    return run(x, scale, None, None, bias, slope, gain, math.inf if clamp is None else clamp)


def layer(operands: LayerOperands, form: LayerSpec) -> tuple[Tensor, Tensor]:
    """y and rgb, as `fused.in_steps` defines them. The one that `form` does not make is None."""
    if has_kernels(operands.x.device, form.dtype or operands.x.dtype):
        return fused.at_once(operands, form)  # type: ignore[return-value]
    return fused.in_steps(reference, operands, form)  # type: ignore[return-value]


def conv2d(x: Tensor, weight: Tensor, stride: int = 1, padding: int = 0, transposed: bool = False) -> Tensor:
    """As torch's conv2d or conv_transpose2d, without a bias."""
    is_ours = not launch.on_gpu(x) and (stride, padding, transposed) == (1, 1, False) and has_kernels(x.device, x.dtype)
    is_winograd = is_ours and not kernels.is_traced(x) and conv.suits_winograd(x, weight)
    return conv.convolve(x, weight, conv.Geometry(stride, padding, transposed, is_winograd))


def prepack_weight(weight: Tensor, side: int) -> Tensor:
    """A 3 x 3 weight that will not change, in the memory order in which `conv2d` reads it for pictures of `side`."""
    x = weight.new_empty([]).expand(1, weight.shape[1], side, side)
    if launch.on_gpu(x) or not conv.suits_winograd(x, weight):
        return weight
    return weight.permute(2, 3, 1, 0).contiguous().permute(3, 2, 0, 1)


def transform(images: Tensor, inverse: Tensor) -> Tensor:
    """Move square pictures [N, 3, H, H] without aliasing. `inverse` [N, 3, 3] maps output to input pixels."""
    if images.is_mps:  # It lacks the adjoint of bilinear sampling.
        return transform(images.cpu(), inverse.cpu()).to(images.device)
    is_fused = images.dtype == torch.float32 and has_kernels(images.device, images.dtype)
    run = warp.at_once if is_fused and not kernels.is_traced(images) else warp.in_steps
    if launch.on_gpu(images):
        return run(images, inverse)
    # The wavelet filters reconstruct perfectly, so a picture that does not move can skip them.
    moved = (inverse != torch.eye(3, device=inverse.device)).flatten(1).any(dim=1).nonzero()[:, 0]
    if not len(moved):
        return images
    if len(moved) > 0.9 * len(images):
        return run(images, inverse)
    return images.index_copy(0, moved, run(images.index_select(0, moved), inverse[moved]))


@dataclass(frozen=True)
class Resample:
    """FIR resampling of [N, C, H, W], as one pass or as a vertical and a horizontal one."""

    passes: tuple[tuple[tuple[float, ...], tuple[int, ...], tuple[int, ...]], ...]

    @classmethod
    def of(
        cls,
        taps: ArrayLike,
        padding: tuple[int, int, int, int],
        up: int = 1,
        down: int = 1,
        gain: float = 1.0,
    ) -> "Resample":
        """Convolution with 2-D taps, or with 1-D taps along both axes. Padding: left, right, top, bottom."""
        kernel = np.flip(np.asarray(taps, np.float64))
        flat = tuple((kernel.ravel() * gain ** (kernel.ndim / 2)).tolist())
        vertical, horizontal = (
            (kernel.shape[0], up, down, *padding[2:]),
            (kernel.shape[-1], up, down, *padding[:2]),
        )
        unchanged = (1, 1, 1, 0, 0)
        if kernel.ndim == 1:
            return cls(((flat, vertical, unchanged), (flat, unchanged, horizontal)))
        return cls(((flat, vertical, horizontal),))

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        run = kernels.fir if has_kernels(x.device, x.dtype) else reference.fir
        for arguments in self.passes[:-1]:
            x = run(x, *arguments, None)
        return run(x, *self.passes[-1], addend)

    def fork(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """x and x resampled, for when both are used: it spares adding their gradients."""
        if x.requires_grad and len(self.passes) == 1 and has_kernels(x.device, x.dtype) and not kernels.is_traced(x):
            return kernels.Fork.apply(x, *self.passes[0])
        return x, self(x)
