"""The kernels in plain PyTorch. A twin defines the behaviour, runs anywhere and judges its kernel."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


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
    """clamp(gain * leaky_relu(x * scale + strength * noise + bias)), for x of shape [N, C, H, W]."""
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
    return x if clamp == math.inf else x.clamp(-clamp, clamp)


def fir(
    x: Tensor, taps: Sequence[float], vertical: Sequence[int], horizontal: Sequence[int], addend: Tensor | None = None
) -> Tensor:
    """Insert zeros, pad, correlate with `taps` and subsample; an axis is (taps, up, down, before, after)."""
    (rows, up_y, down_y, top, bottom), (columns, up_x, down_x, left, right) = vertical, horizontal
    n, c, h, w = x.shape
    if up_y > 1 or up_x > 1:
        spread = F.pad(x.permute(0, 2, 3, 1)[:, :, None, :, None], (0, 0, 0, up_x - 1, 0, 0, 0, up_y - 1))
        x = spread.reshape(n, h * up_y, w * up_x, c).permute(0, 3, 1, 2)
    weight = torch.tensor(taps, dtype=x.dtype, device=x.device).view(rows, columns).repeat(c, 1, 1, 1)
    if left == right >= 0 and top == bottom >= 0:
        y = F.conv2d(x, weight, stride=(down_y, down_x), padding=(top, left), groups=c)
    else:
        y = F.conv2d(F.pad(x, (left, right, top, bottom)), weight, stride=(down_y, down_x), groups=c)
    return y if addend is None else y + addend
