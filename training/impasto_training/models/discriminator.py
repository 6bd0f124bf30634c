"""StyleGAN2's residual discriminator, conditioned by projection (Miyato and Koyama 2018)."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.models.feature_critic import FeatureCritic
from impasto_training.models.layers import BINOMIAL, Conv, Dense, Mapping, conv_weight
from impasto_training.models.sizes import NetworkSettings
from impasto_training.ops import Resample, conv2d
from impasto_training.ops.layer_spec import BLUR_LAST, FROM_RGB

# Each of a block's two branches has this gain, so that their sum keeps the variance of one.
BRANCH_GAIN = math.sqrt(0.5)
# Tensor cores need a number of channels that is a multiple of this.
CHANNEL_MULTIPLE = 8


class Block(nn.Module):
    """A residual block that halves the resolution."""

    def __init__(self, inputs: int, outputs: int, clamp: float | None) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            [Conv(inputs, inputs, 3, clamp, features=BLUR_LAST), Conv(inputs, outputs, 3, clamp, gain=BRANCH_GAIN)]
        )
        self.skip = conv_weight(inputs, outputs, 1)
        # The filter also applies the gains of the skip convolution that follows it.
        self.downsample = Resample.of(BINOMIAL, (1, 1, 1, 1), down=2, gain=BRANCH_GAIN / math.sqrt(inputs))

    def forward(self, x: Tensor) -> Tensor:
        """Map x [N, inputs, H, W] to [N, outputs, H / 2, W / 2]."""
        first_conv, strided_conv = self.convs
        x, downsampled = self.downsample.fork(x)
        blurred = first_conv(x)
        skip = conv2d(downsampled, self.skip.to(x.dtype))
        return strided_conv(blurred, stride=2, residual=skip)


def minibatch_deviation(x: Tensor, group: int, batches: int) -> Tensor:
    """Append to x [N, C, H, W] a channel that holds the mean standard deviation within each sample's group.

    x is `batches` equal batches in a row, and the members of a group are evenly spaced within one of them.
    The new channel is repeated until the number of channels is a multiple of `CHANNEL_MULTIPLE`.
    """
    count, channels, height, width = x.shape
    group = math.gcd(group, count // batches)
    groups = x.permute(0, 2, 3, 1).reshape(batches, group, -1, height * width * channels)
    variance = (groups - groups.mean(dim=1, keepdim=True)).square().mean(dim=1, keepdim=True)
    deviation = (variance + 1e-8).sqrt().mean(dim=3).expand(-1, group, -1)
    repeats = CHANNEL_MULTIPLE - channels % CHANNEL_MULTIPLE
    planes = deviation.reshape(count, 1, 1, 1).expand(count, height, width, repeats).to(x.dtype)
    return torch.cat([x.permute(0, 2, 3, 1), planes], dim=3).permute(0, 3, 1, 2)


class Discriminator(nn.Module):
    """The discriminator on pixels. Its convolutions compute in `dtype`.

    With `with_critic` it also holds the feature critic, so that one optimiser and one file serve both. The recipe
    calls `critic` itself, because the recipe has the frozen network that makes the features.
    """

    def __init__(self, settings: NetworkSettings, schema: Schema, resolution: int, with_critic: bool = False) -> None:
        super().__init__()
        self.dtype = torch.float32
        self.group = settings.deviation_group
        channels = settings.channels(resolution)
        width = channels[4]
        self.from_rgb = Conv(3, channels[resolution], 1, settings.clamp, features=FROM_RGB)
        self.blocks = nn.Sequential()
        for inputs, outputs in pairwise(reversed(channels.values())):
            self.blocks.append(Block(inputs, outputs, settings.clamp))
        self.conv = Conv(width + 1, width, 3, settings.clamp)
        self.dense = Dense(width * 4 * 4, width, activate=True)
        self.out = Dense(width, width if schema.fields else 1)
        self.mapping = Mapping(0, schema.width, width, settings.projection_layers) if schema.fields else None
        self.critic = FeatureCritic(schema) if with_critic else None

    def forward(self, images: Tensor, c: Tensor, batches: int = 1) -> Tensor:
        """Return logits [N] for images [N, 3, H, W] under c [N, width], or [K, N] under K sets of conditions.

        `images` may be several equal batches in a row, and no group of the minibatch deviation then spans two.
        """
        full_precision = self.out.weight.dtype
        x = self.blocks(self.from_rgb.from_rgb(images, self.dtype))
        x = minibatch_deviation(x.to(full_precision), self.group, batches)
        x = self.conv(x.to(self.dtype))
        features = self.out(self.dense(x.to(full_precision).flatten(1)))

        logits_shape = c.shape[:-1]
        if self.mapping is None:
            return features[:, 0].expand(logits_shape)
        embeddings = self.mapping(None, c.flatten(0, -2)).unflatten(0, logits_shape)
        return (features * embeddings).sum(dim=-1) / math.sqrt(features.shape[1])
