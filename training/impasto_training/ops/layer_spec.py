"""What a fused layer computes: its tensors and its constants.

A layer is all that lies between two convolutions:

    activation = clamp(gain * leaky_relu(input_gain * x * scale + strength * noise + bias))
    y          = activation * next_scale + residual
    rgb        = matrix @ activation

`fused.layer_in_steps` defines it exactly.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The optional parts of a layer, as bits of `LayerSpec.features`. csrc/entries.h lists the combinations that have
# kernels. They are plain integers because an `enum.Flag` takes a microsecond for each test.
STYLED = 1  # It may have `scale`, `noise` and `next_scale`.
BLUR_FIRST = 2  # x is blurred before all else.
BLUR_LAST = 4  # y is blurred.
TO_RGB = 8  # It also returns a picture, made from the activation by `matrix`.
FROM_RGB = 16  # x is a picture, which `matrix` takes to the layer's channels.


class LayerOperands(NamedTuple):
    """The tensors of a layer. `x` and `residual` are in the network's number format, and the rest in float32."""

    x: Tensor  # [N, C, H, W], or with FROM_RGB a float32 picture [N, 3, H, W]
    bias: Tensor | None = None  # [C]
    scale: Tensor | None = None  # [N, C]
    noise: Tensor | None = None  # [N or 1, 1, H, W]
    strength: Tensor | None = None  # []
    next_scale: Tensor | None = None  # [N, C]
    residual: Tensor | None = None  # [N, C, H, W], only for a layer without features
    matrix: Tensor | None = None  # [N or 1, 3, C]


class LayerSpec(NamedTuple):
    """The constants of a layer. Both gains are positive."""

    features: int = 0
    slope: float = 1.0  # Of the leaky ReLU, from 0 to 1.
    gain: float = 1.0
    clamp: float = math.inf
    input_gain: float = 1.0
    pad: int = 0  # How many zeros a blur adds on each side.
    dtype: torch.dtype | None = None  # With FROM_RGB, the number format of y.


class LayerOutputs(NamedTuple):
    """The results of a layer. Only TO_RGB makes `rgb`, and then there is no `y` unless there is a `next_scale`."""

    y: Tensor | None  # [N, C, H, W]
    rgb: Tensor | None  # [N, 3, H, W], in float32
