"""`reference.bias_act` and its backward pass, which are special cases of the layer kernels."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from impasto_training.ops.layer_spec import STYLED, LayerOperands, LayerSpec
from impasto_training.ops.native import launch, layer


def bias_act(
    x: Tensor,
    scale: Tensor | None,
    noise: Tensor | None,
    strength: Tensor | None,
    bias: Tensor | None,
    slope: float,
    gain: float,
    clamp: float,
) -> Tensor:
    """Return clamp(gain * leaky_relu(x * scale + strength * noise + bias))."""
    is_styled = scale is not None or noise is not None
    operands = LayerOperands(x, bias=bias, scale=scale, noise=noise, strength=strength)
    y = layer.forward(operands, LayerSpec(STYLED if is_styled else 0, slope, gain, clamp)).y
    assert y is not None
    return y


def bias_act_backward(
    dy: Tensor,
    y: Tensor | None,
    x: Tensor | None,
    scale: Tensor | None,
    noise: Tensor | None,
    slope: float,
    gain: float,
    clamp: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the gradients of x, scale, bias and strength.

    `y` may be None if the activation is linear. The gradient of scale means nothing without `x`, and that of strength
    means nothing without `noise`.
    """
    dy = launch.dense(dy)
    is_styled = x is not None or scale is not None or noise is not None
    # The kernel always reads an x. Where its values do not matter, dy stands in.
    operands = LayerOperands(dy if x is None else x, scale=scale, noise=noise)
    spec = LayerSpec(STYLED if is_styled else 0, slope, gain, _as_stored(clamp, dy.dtype))
    dx, sums = layer.backward(operands, spec, dy, activation=y)
    assert dx is not None and sums is not None

    if not is_styled:
        return dx, sums.new_zeros(dy.shape[:2]), sums.sum(dim=(0, 1)), sums.new_zeros(())
    # A registered operator's results must have the strides that it declares.
    dscale = sums[:, layer.SCALE_SUM].clone(memory_format=torch.contiguous_format)
    dbias = sums[:, layer.BIAS_SUM].sum(dim=0)
    dstrength = sums[:, layer.STRENGTH_SUM].sum()
    return dx, dscale, dbias, dstrength


@lru_cache
def _as_stored(clamp: float, dtype: torch.dtype) -> float:
    """Round the clamp as y was rounded, because the backward pass recognises clamped outputs by their value."""
    if clamp == math.inf:
        return clamp
    return torch.tensor(clamp, dtype=dtype).item()
