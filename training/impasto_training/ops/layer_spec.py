"""What a fused layer computes: its tensors and its constants."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# These mirror csrc/layer.h.
STYLED, BLUR_FIRST, BLUR_LAST, TO_RGB, FROM_RGB = 1, 2, 4, 8, 16
BINOMIAL = tuple(a * b / 64 for a in (1, 3, 3, 1) for b in (1, 3, 3, 1))


class LayerOperands(NamedTuple):
    """x and residual are [N, C, H, W]. The rest are float32: bias [C], scale and next_scale [N, C],
    noise [N or 1, 1, H, W], strength [], and matrix [N or 1, 3, C]."""

    x: Tensor
    bias: Tensor | None = None
    scale: Tensor | None = None
    noise: Tensor | None = None
    strength: Tensor | None = None
    next_scale: Tensor | None = None
    residual: Tensor | None = None
    matrix: Tensor | None = None


class LayerSpec(NamedTuple):
    """`slope` is from 0 to 1 and the gains are positive. A blur pads each side by `pad`.

    With FROM_RGB, x is a float32 picture and the result has `dtype`.
    """

    features: int = 0
    slope: float = 1.0
    gain: float = 1.0
    clamp: float = math.inf
    input_gain: float = 1.0
    pad: int = 0
    dtype: torch.dtype | None = None
