"""The layers that StyleGAN2's generator and discriminator share (Karras et al. 2020, "Analyzing", appendix B)."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_training.ops import conv2d, layer
from impasto_training.ops.layer_spec import LayerOperands, LayerSpec

# The leaky ReLU's slope, and the gain that restores the variance after it.
SLOPE = 0.2
GAIN = math.sqrt(2)
# The low-pass filter of all resampling.
BINOMIAL = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 64
# The mapping network learns this much more slowly than the rest.
MAPPING_RATE = 0.01
NHWC = torch.channels_last


def conv_weight(inputs: int, outputs: int, size: int) -> nn.Parameter:
    """Draw a convolution's weight [outputs, inputs, size, size] with unit variance, in channels-last order."""
    return nn.Parameter(torch.randn(outputs, inputs, size, size).contiguous(memory_format=NHWC))


def cast_weight(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, float]:
    """Convert a weight of unit variance to `dtype`, and return it with the gain that its convolution then needs.

    In float16 the weight is first divided by the root of its fan-in, or the convolution's sums would overflow.
    """
    if dtype != torch.float16:
        return weight.to(dtype, memory_format=NHWC), 1.0
    root_fan_in = math.sqrt(weight[0].numel())
    return (weight / root_fan_in).to(dtype, memory_format=NHWC), root_fan_in


def unit_variance(x: Tensor) -> Tensor:
    """Scale each row of x [N, width] to a mean square of one."""
    return x * (x.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()


class Dense(nn.Module):
    """A linear layer with an equalised learning rate: its weights are scaled when they are used, not when drawn.

    `activate` adds a leaky ReLU, `bias` is the initial bias, and `rate` multiplies the layer's learning rate.
    """

    def __init__(self, inputs: int, outputs: int, activate: bool = False, bias: float = 0, rate: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias = nn.Parameter(torch.full([outputs], float(bias)))
        self.activate = activate
        # The leaky ReLU commutes with its gain, so the matrix product applies that gain too.
        self.bias_gain = rate * (GAIN if activate else 1)
        self.weight_gain = self.bias_gain / math.sqrt(inputs)

    def forward(self, x: Tensor, gain: float = 1) -> Tensor:
        """Map x [N, inputs] to [N, outputs], multiplied by `gain`."""
        x = torch.addmm(self.bias, x, self.weight.t(), beta=self.bias_gain * gain, alpha=self.weight_gain * gain)
        return F.leaky_relu(x, SLOPE) if self.activate else x


class Conv(nn.Module):
    """A convolution with an equalised learning rate, followed by a bias and a leaky ReLU, all times `gain`.

    `features` are flags of `ops.layer_spec`. They name further work for the kernel that applies the bias.
    """

    def __init__(
        self, inputs: int, outputs: int, size: int, clamp: float | None, features: int = 0, gain: float = 1
    ) -> None:
        super().__init__()
        self.weight = conv_weight(inputs, outputs, size)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.spec = LayerSpec(
            features=features,
            slope=SLOPE,
            gain=gain * GAIN,
            clamp=(clamp or math.inf) * gain,
            input_gain=1 / (math.sqrt(inputs) * size),
            pad=2,
        )

    def forward(self, x: Tensor, stride: int = 1, residual: Tensor | None = None) -> Tensor:
        """Convolve x [N, C, H, W], and add `residual` after the activation. Channels beyond `inputs` are ignored.

        With a stride of 2 there is no padding, because the blur before the layer has already padded x.
        """
        weight, weight_gain = cast_weight(self.weight, x.dtype)
        ignored_channels = x.shape[1] - weight.shape[1]
        if ignored_channels:
            weight = F.pad(weight, (0, 0, 0, 0, 0, ignored_channels))
        padding = weight.shape[2] // 2 if stride == 1 else 0
        x = conv2d(x, weight, stride, padding)
        spec = self.spec._replace(input_gain=self.spec.input_gain * weight_gain)
        y, _ = layer(LayerOperands(x, bias=self.bias, residual=residual), spec)
        return y

    def from_rgb(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        """Apply a 1 x 1 convolution to float32 images [N, 3, H, W] in one kernel, which returns `dtype`."""
        matrix = self.weight.flatten(1).t().contiguous()[None]
        y, _ = layer(LayerOperands(images, bias=self.bias, matrix=matrix), self.spec._replace(dtype=dtype))
        return y


class Mapping(nn.Module):
    """The mapping network f(z, c). It normalises z and an embedding of c, and passes both through dense layers."""

    def __init__(self, z_dim: int, c_dim: int, width: int, depth: int) -> None:
        super().__init__()
        self.embed = Dense(c_dim, width) if c_dim else None
        self.layers = nn.Sequential()
        inputs = z_dim + (width if c_dim else 0)
        for _ in range(depth):
            self.layers.append(Dense(inputs, width, activate=True, rate=MAPPING_RATE))
            inputs = width

    def dense_layers(self) -> list[Dense]:
        """Return the layers after the embedding, in order."""
        return [module for module in self.layers if isinstance(module, Dense)]

    def forward(self, z: Tensor | None, c: Tensor) -> Tensor:
        """Map z [N, z_dim] and c [N or 1, c_dim] to [N, width]. The discriminator's mapping has no z."""
        parts = []
        if z is not None:
            parts.append(z)
        if self.embed is not None:
            count = c.shape[0] if z is None else z.shape[0]
            parts.append(self.embed(c).expand(count, -1))
        return self.layers(torch.cat([unit_variance(part) for part in parts], dim=1))
