"""Pieces that StyleGAN2's generator and discriminator share (Karras et al. 2020, "Analyzing", appendix B)."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

SLOPE, GAIN = 0.2, math.sqrt(2)
BINOMIAL = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 64
NHWC = torch.channels_last


def conv_weight(inputs: int, outputs: int, size: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(outputs, inputs, size, size).contiguous(memory_format=NHWC))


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

    def forward(self, x: Tensor) -> Tensor:
        x = torch.addmm(self.bias, x, self.weight.t(), beta=self.bias_gain, alpha=self.weight_gain)
        return F.leaky_relu(x, SLOPE) if self.activate else x


class Mapping(nn.Module):
    """f(z, c): both normalised and concatenated, then layers that learn 100 times slower than the rest."""

    def __init__(self, z_dim: int, c_dim: int, width: int, depth: int) -> None:
        super().__init__()
        self.embed = Dense(c_dim, width) if c_dim else None
        inputs = z_dim + (width if c_dim else 0)
        self.layers = nn.Sequential(*(Dense(width if i else inputs, width, True, rate=0.01) for i in range(depth)))

    def dense_layers(self) -> list[Dense]:
        return [layer for layer in self.layers if isinstance(layer, Dense)]

    def forward(self, z: Tensor | None, c: Tensor) -> Tensor:
        parts = [] if z is None else [z]
        if self.embed is not None:
            parts.append(self.embed(c))
        return self.layers(torch.cat([unit_variance(part) for part in parts], dim=1))
