"""Pieces that StyleGAN2's generator and discriminator share (Karras et al. 2020, "Analyzing", appendix B)."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_dataset.schema import Schema, Text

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


def field_gains(schema: Schema) -> Tensor:
    """A gain for each slot of c that gives every field a fair say in the embedding. Not in the paper.

    The embedding divides by the root of c's width, which texts make large, so categories start faint and learn
    slowly; this undoes that. Adam moves all of a text's weights at once, so a text gets a smaller gain.
    """
    parts = {field.name: np.ones(field.width, np.float32) for field in schema.fields}
    for field in schema.fields:
        if isinstance(field, Text):
            parts[field.name] /= field.width**0.25
    return torch.from_numpy(schema.join(parts, 1)) * math.sqrt(schema.width / len(schema.fields))


class Mapping(nn.Module):
    """f(z, c): both normalised and concatenated, then layers that learn 100 times slower than the rest."""

    gains: Tensor | None

    def __init__(self, z_dim: int, schema: Schema, width: int, depth: int, balance: bool) -> None:
        super().__init__()
        self.embed = Dense(schema.width, width) if schema.fields else None
        self.register_buffer("gains", field_gains(schema) if balance and schema.fields else None)
        inputs = z_dim + (width if schema.fields else 0)
        self.layers = nn.Sequential(*(Dense(width if i else inputs, width, True, rate=0.01) for i in range(depth)))

    def forward(self, z: Tensor | None, c: Tensor) -> Tensor:
        parts = [] if z is None else [z]
        if self.embed is not None:
            parts.append(self.embed(c if self.gains is None else c * self.gains))
        return self.layers(torch.cat([unit_variance(part) for part in parts], dim=1))
