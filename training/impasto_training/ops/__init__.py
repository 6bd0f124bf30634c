"""The networks' operators. Each runs as a kernel where that builds and passes its check, else as its twin.

IMPASTO_KERNELS=off always uses the twins; IMPASTO_KERNELS=require makes a fallback an error.
"""

import logging
import math
import os
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from impasto_dataset.errors import ImpastoError
from impasto_training.ops import kernels, native, parity, twins

log = logging.getLogger("impasto")


@cache
def kernels_usable(device: torch.device) -> bool:
    """Build and check the kernels for `device`, once per process."""
    mode = os.environ.get("IMPASTO_KERNELS") or "auto"
    if mode not in ("auto", "off", "require"):
        raise ImpastoError(f"IMPASTO_KERNELS is '{mode}'. Set it to auto, off or require.")
    if mode == "off" or (mode == "auto" and device.type not in ("cpu", "cuda")):
        return False
    try:
        native.library_for(device)
        parity.check(device)
    except (RuntimeError, OSError) as error:
        if mode == "require":
            raise ImpastoError(f"IMPASTO_KERNELS is require, but the kernels for {device} fail: {error}") from None
        log.warning(f"Using slower, plain PyTorch in place of the kernels for {device}: {error}")
        return False
    return True


def _has_kernel(x: Tensor) -> bool:
    return not torch.compiler.is_exporting() and x.dtype in native.DTYPES and kernels_usable(x.device)


def bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    *,
    scale: Tensor | None = None,
    noise: Tensor | None = None,
    strength: Tensor | None = None,
    slope: float = 1.0,
    gain: float = 1.0,
    clamp: float | None = None,
) -> Tensor:
    """clamp(gain * leaky_relu(x * scale + strength * noise + bias)), with positive gain and slope.

    x is [N, C, H, W]. The rest are float32: bias [C], scale [N, C], noise [N or 1, 1, H, W], strength [].
    """
    run = kernels.bias_act if _has_kernel(x) else twins.bias_act
    return run(x, scale, noise, strength, bias, slope, gain, math.inf if clamp is None else clamp)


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

    def __call__(self, x: Tensor) -> Tensor:
        run = kernels.fir if _has_kernel(x) else twins.fir
        for arguments in self.passes:
            x = run(x, *arguments)
        return x
