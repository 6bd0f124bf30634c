"""StyleGAN2's residual discriminator, conditioned by projection (Miyato and Koyama 2018)."""

import math

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.models.layers import BINOMIAL, GAIN, NHWC, SLOPE, Dense, Mapping, conv_weight
from impasto_training.ops import Resample, bias_act
from impasto_training.ops.conv import conv2d
from impasto_training.settings import NetworkSettings

SMOOTH = Resample.of(BINOMIAL, (2, 2, 2, 2))
DOWNSAMPLE = Resample.of(BINOMIAL, (1, 1, 1, 1), down=2)
HALF = math.sqrt(0.5)


class Conv(nn.Module):
    """Convolution with equalised learning rate, bias and leaky ReLU, all times `gain`."""

    def __init__(
        self, inputs: int, outputs: int, size: int, clamp: float | None, down: bool = False, gain: float = 1
    ) -> None:
        super().__init__()
        self.weight = conv_weight(inputs, outputs, size)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.down, self.padding, self.clamp = down, size // 2, clamp and clamp * gain
        # The weight's scale moves behind the activation, which spares a pass over the weight.
        self.root_fan_in = math.sqrt(inputs) * size
        self.gain = gain * GAIN / self.root_fan_in

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.to(x.dtype)
        x = conv2d(SMOOTH(x), weight, stride=2) if self.down else conv2d(x, weight, padding=self.padding)
        return bias_act(x, self.bias * self.root_fan_in, slope=SLOPE, gain=self.gain, clamp=self.clamp)


class Block(nn.Module):
    """Halves the resolution; the two branches are summed and divided by the root of two."""

    def __init__(self, inputs: int, outputs: int, clamp: float | None) -> None:
        super().__init__()
        self.convs = nn.Sequential(Conv(inputs, inputs, 3, clamp), Conv(inputs, outputs, 3, clamp, True, HALF))
        self.skip = conv_weight(inputs, outputs, 1)
        self.skip_gain = HALF / math.sqrt(inputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.convs(x), conv2d(DOWNSAMPLE(x), self.skip.to(x.dtype)), alpha=self.skip_gain)


def minibatch_deviation(x: Tensor, group: int, batches: int) -> Tensor:
    """Append each group's mean standard deviation as a channel. A group's members are evenly spaced."""
    n, channels, height, width = x.shape
    group = math.gcd(group, n // batches)
    groups = x.permute(0, 2, 3, 1).reshape(batches, group, -1, height * width * channels)
    variance = (groups - groups.mean(dim=1, keepdim=True)).square().mean(dim=1, keepdim=True)
    deviation = (variance + 1e-8).sqrt().mean(dim=3).expand(-1, group, -1)
    plane = deviation.reshape(n, 1, 1, 1).expand(n, height, width, 1).to(x.dtype)
    return torch.cat([x.permute(0, 2, 3, 1), plane], dim=3).permute(0, 3, 1, 2)


class Discriminator(nn.Module):
    """Convolutions compute in `dtype`."""

    def __init__(self, settings: NetworkSettings, schema: Schema, resolution: int) -> None:
        super().__init__()
        channels = settings.channels(resolution)
        last, clamp = channels[4], settings.clamp
        self.dtype, self.group = torch.float32, settings.deviation_group
        self.from_rgb = Conv(3, channels[resolution], 1, clamp)
        self.blocks = nn.Sequential(*(Block(channels[s], channels[s // 2], clamp) for s in list(channels)[:0:-1]))
        self.conv = Conv(last + 1, last, 3, clamp)
        self.dense = Dense(last * 16, last, activate=True)
        self.out = Dense(last, last if schema.fields else 1)
        self.mapping = Mapping(0, schema.width, last, settings.projection_layers) if schema.fields else None

    def forward(self, images: Tensor, c: Tensor, batches: int = 1) -> Tensor:
        """Logits [N]. `images` may be several equal batches in a row; no deviation group spans two."""
        exact = self.out.weight.dtype
        x = self.blocks(self.from_rgb(images.to(self.dtype, memory_format=NHWC)))
        x = self.conv(minibatch_deviation(x.to(exact), self.group, batches).to(self.dtype))
        x = self.out(self.dense(x.to(exact).flatten(1)))
        if self.mapping is None:
            return x[:, 0]
        return (x * self.mapping(None, c)).sum(dim=1) / math.sqrt(x.shape[1])
