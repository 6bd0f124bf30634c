"""The two basic operators in plain PyTorch.

A reference defines its kernel's behaviour, judges the kernel in the self-check, and runs wherever the kernel cannot.
The references of the layer and the warp are built from these two, in fused.py and warp.py.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.ops.filters import FirAxis


def bias_act(
    x: Tensor,
    scale: Tensor | None = None,
    noise: Tensor | None = None,
    strength: Tensor | None = None,
    bias: Tensor | None = None,
    slope: float = 1.0,
    gain: float = 1.0,
    clamp: float = math.inf,
) -> Tensor:
    """Return clamp(gain * leaky_relu(x * scale + strength * noise + bias)), with the shapes of `LayerOperands`."""
    if scale is not None:
        x = x * scale.to(x.dtype)[:, :, None, None]
    if noise is not None and strength is not None:
        x = x + (strength * noise).to(x.dtype)
    if bias is not None:
        x = x + bias.to(x.dtype)[:, None, None]
    if slope != 1:
        x = F.leaky_relu(x, slope)
    if gain != 1:
        x = x * gain
    if clamp != math.inf:
        x = x.clamp(-clamp, clamp)
    return x


def fir(
    x: Tensor, taps: Sequence[float], vertical: FirAxis, horizontal: FirAxis, addend: Tensor | None = None
) -> Tensor:
    """Resample each channel of x [N, C, H, W] as the two axes describe, and add `addend` to the result."""
    channels = x.shape[1]
    if vertical.up > 1 or horizontal.up > 1:
        x = _insert_zeros(x, vertical.up, horizontal.up)

    weight = torch.tensor(taps, dtype=x.dtype, device=x.device).view(vertical.taps, horizontal.taps)
    weight = weight.repeat(channels, 1, 1, 1)
    stride = (vertical.down, horizontal.down)
    if all(axis.pad_before == axis.pad_after >= 0 for axis in (vertical, horizontal)):
        # The convolution can pad by itself, which spares a copy.
        y = F.conv2d(x, weight, stride=stride, padding=(vertical.pad_before, horizontal.pad_before), groups=channels)
    else:
        padded = F.pad(x, (horizontal.pad_before, horizontal.pad_after, vertical.pad_before, vertical.pad_after))
        y = F.conv2d(padded, weight, stride=stride, groups=channels)
    return y if addend is None else y + addend


def _insert_zeros(x: Tensor, vertical_rate: int, horizontal_rate: int) -> Tensor:
    """Make each pixel the top left corner of a block of zeros."""
    batch, channels, height, width = x.shape
    blocks = x.permute(0, 2, 3, 1)[:, :, None, :, None]
    blocks = F.pad(blocks, (0, 0, 0, horizontal_rate - 1, 0, 0, 0, vertical_rate - 1))
    return blocks.reshape(batch, height * vertical_rate, width * horizontal_rate, channels).permute(0, 3, 1, 2)
