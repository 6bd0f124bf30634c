"""Pieces that StyleGAN2's generator and discriminator share (Karras et al. 2020, "Analyzing", appendix B)."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_training.ops import conv2d, layer
from impasto_training.ops.layer_spec import LayerOperands, LayerSpec

SLOPE, GAIN = 0.2, math.sqrt(2)
BINOMIAL = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 64
NHWC = torch.channels_last


def conv_weight(inputs: int, outputs: int, size: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(outputs, inputs, size, size).contiguous(memory_format=NHWC))


def cast(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, float]:
    """A weight of unit variance in `dtype`, and the factor by which it was shrunk to keep sums within float16."""
    if dtype != torch.float16:
        return weight.to(dtype, memory_format=NHWC), 1.0
    root_fan_in = math.sqrt(weight[0].numel())
    return (weight / root_fan_in).to(dtype, memory_format=NHWC), root_fan_in


def unit_variance(x: Tensor) -> Tensor:
    """Each row scaled to a mean square of one."""
    return x * (x.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()


class Dense(nn.Module):
    """A linear layer with equalised learning rate: weights are scaled when used, not when drawn."""

    def __init__(self, inputs: int, outputs: int, activate: bool = False, bias: float = 0, rate: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias = nn.Parameter(torch.full([outputs], float(bias)))
        self.activate = activate
        # The leaky ReLU commutes with its gain, so the product applies that too.
        self.bias_gain = rate * (GAIN if activate else 1)
        self.weight_gain = self.bias_gain / math.sqrt(inputs)

    def forward(self, x: Tensor, gain: float = 1) -> Tensor:
        x = torch.addmm(self.bias, x, self.weight.t(), beta=self.bias_gain * gain, alpha=self.weight_gain * gain)
        return F.leaky_relu(x, SLOPE) if self.activate else x


class Conv(nn.Module):
    """Convolution with equalised learning rate, bias and leaky ReLU, all times `gain`."""

    def __init__(
        self, inputs: int, outputs: int, size: int, clamp: float | None, features: int = 0, gain: float = 1
    ) -> None:
        super().__init__()
        self.weight = conv_weight(inputs, outputs, size)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.form = LayerSpec(
            features, SLOPE, gain * GAIN, (clamp or math.inf) * gain, 1 / (math.sqrt(inputs) * size), pad=2
        )

    def forward(self, x: Tensor, stride: int = 1, residual: Tensor | None = None) -> Tensor:
        """x may have further channels, which are ignored."""
        weight, shrunk = cast(self.weight, x.dtype)
        if further := x.shape[1] - weight.shape[1]:
            weight = F.pad(weight, (0, 0, 0, 0, 0, further))
        x = conv2d(x, weight, stride, padding=weight.shape[2] // 2 if stride == 1 else 0)
        return layer(
            LayerOperands(x, self.bias, residual=residual), self.form._replace(input_gain=self.form.input_gain * shrunk)
        )[0]

    def from_rgb(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        matrix = self.weight.flatten(1).t().contiguous()[None]
        return layer(LayerOperands(images, self.bias, matrix=matrix), self.form._replace(dtype=dtype))[0]


class Mapping(nn.Module):
    """f(z, c): both normalised and concatenated, then layers that learn 100 times slower than the rest."""

    def __init__(self, z_dim: int, c_dim: int, width: int, depth: int) -> None:
        super().__init__()
        self.embed = Dense(c_dim, width) if c_dim else None
        inputs = z_dim + (width if c_dim else 0)
        self.layers = nn.Sequential(*(Dense(width if i else inputs, width, True, rate=0.01) for i in range(depth)))

    def dense_layers(self) -> list[Dense]:
        return [each for each in self.layers if isinstance(each, Dense)]

    def forward(self, z: Tensor | None, c: Tensor) -> Tensor:
        parts = [] if z is None else [z]
        if self.embed is not None:
            parts.append(self.embed(c).expand(-1 if z is None else z.shape[0], -1))
        return self.layers(torch.cat([unit_variance(part) for part in parts], dim=1))
