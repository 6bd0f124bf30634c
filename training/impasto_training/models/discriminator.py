"""StyleGAN2's residual discriminator, conditioned by projection (Miyato and Koyama 2018)."""

import math

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.models.feature_critic import FeatureCritic
from impasto_training.models.layers import BINOMIAL, Conv, Dense, Mapping, conv_weight
from impasto_training.ops import Resample, conv2d
from impasto_training.ops.layer_spec import BLUR_LAST, FROM_RGB
from impasto_training.settings import NetworkSettings

HALF = math.sqrt(0.5)


class Block(nn.Module):
    """Halves the resolution; the two branches are summed and divided by the root of two."""

    def __init__(self, inputs: int, outputs: int, clamp: float | None) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            [Conv(inputs, inputs, 3, clamp, BLUR_LAST), Conv(inputs, outputs, 3, clamp, gain=HALF)]
        )
        self.skip = conv_weight(inputs, outputs, 1)
        self.downsample = Resample.of(BINOMIAL, (1, 1, 1, 1), down=2, gain=HALF / math.sqrt(inputs))

    def forward(self, x: Tensor) -> Tensor:
        x, small = self.downsample.fork(x)
        return self.convs[1](self.convs[0](x), stride=2, residual=conv2d(small, self.skip.to(x.dtype)))


def minibatch_deviation(x: Tensor, group: int, batches: int) -> Tensor:
    """Append each group's mean standard deviation as a channel. A group's members are evenly spaced.

    The channel comes as often as it takes to reach a multiple of eight, which tensor cores need.
    """
    n, channels, height, width = x.shape
    group = math.gcd(group, n // batches)
    groups = x.permute(0, 2, 3, 1).reshape(batches, group, -1, height * width * channels)
    variance = (groups - groups.mean(dim=1, keepdim=True)).square().mean(dim=1, keepdim=True)
    deviation = (variance + 1e-8).sqrt().mean(dim=3).expand(-1, group, -1)
    plane = deviation.reshape(n, 1, 1, 1).expand(n, height, width, 8 - channels % 8).to(x.dtype)
    return torch.cat([x.permute(0, 2, 3, 1), plane], dim=3).permute(0, 3, 1, 2)


class Discriminator(nn.Module):
    """Convolutions compute in `dtype`. It keeps the `critic`, which the recipe feeds with features."""

    def __init__(self, settings: NetworkSettings, schema: Schema, resolution: int, with_critic: bool = False) -> None:
        super().__init__()
        channels = settings.channels(resolution)
        last, clamp = channels[4], settings.clamp
        self.dtype, self.group = torch.float32, settings.deviation_group
        self.from_rgb = Conv(3, channels[resolution], 1, clamp, FROM_RGB)
        self.blocks = nn.Sequential(*(Block(channels[s], channels[s // 2], clamp) for s in list(channels)[:0:-1]))
        self.conv = Conv(last + 1, last, 3, clamp)
        self.dense = Dense(last * 16, last, activate=True)
        self.out = Dense(last, last if schema.fields else 1)
        self.mapping = Mapping(0, schema.width, last, settings.projection_layers) if schema.fields else None
        self.critic = FeatureCritic(schema) if with_critic else None

    def forward(self, images: Tensor, c: Tensor, batches: int = 1) -> Tensor:
        """Logits [N], or [K, N] for K sets of conditions [K, N, width].

        `images` may be several equal batches in a row; no deviation group spans two.
        """
        exact = self.out.weight.dtype
        x = self.blocks(self.from_rgb.from_rgb(images, self.dtype))
        x = self.conv(minibatch_deviation(x.to(exact), self.group, batches).to(self.dtype))
        x = self.out(self.dense(x.to(exact).flatten(1)))
        if self.mapping is None:
            return x[:, 0].expand(c.shape[:-1])
        return (x * self.mapping(None, c.flatten(0, -2)).unflatten(0, c.shape[:-1])).sum(dim=-1) / math.sqrt(x.shape[1])
