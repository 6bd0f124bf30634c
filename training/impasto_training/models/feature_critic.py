"""Small conditional discriminators on a frozen ResNet's features (Kumari et al. 2022; Sauer et al. 2021)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.models.layers import Conv, Dense, unit_variance

# The channels of ResNet-18's first stages. Each stage gets one head.
STAGES = (64, 128, 256)
HEAD_WIDTH = 64
# A head halves the side of its features, unless it is this small already.
SMALLEST_SIDE = 4


class Head(nn.Module):
    """A discriminator for one stage's features.

    It gives each patch a logit, and adds to all of them how well the whole picture fits the condition.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("scale", torch.ones(channels, 1, 1))
        self.narrow = Conv(channels, HEAD_WIDTH, 1, clamp=None)
        self.conv = Conv(HEAD_WIDTH, HEAD_WIDTH, 3, clamp=None)
        self.patch = Dense(HEAD_WIDTH, 1)
        self.project = Dense(HEAD_WIDTH, HEAD_WIDTH)

    def standardise(self, features: Tensor) -> None:
        """Learn each channel's mean and scale from the features [N, C, H, W] of real pictures."""
        variance, mean = torch.var_mean(features.float(), dim=(0, 2, 3))
        # The floor keeps channels that are nearly dead from being amplified.
        floor = 0.1 * variance.mean()
        self.mean.copy_(mean[:, None, None])
        self.scale.copy_((variance + floor + 1e-8).rsqrt()[:, None, None])

    def forward(self, features: Tensor, embeddings: Tensor | None) -> Tensor:
        """Return logits [K, N, patches] for features [N, C, H, W] and embedded conditions [K, N, HEAD_WIDTH]."""
        standardised = (features - self.mean.to(features.dtype)) * self.scale.to(features.dtype)
        x = self.narrow(standardised)
        if x.shape[2] > SMALLEST_SIDE:
            x = F.avg_pool2d(x, 2)
        patches = self.conv(x).float().permute(0, 2, 3, 1).flatten(1, 2)
        logits = self.patch(patches.flatten(0, 1)).view(1, len(patches), -1)
        if embeddings is None:
            return logits
        projection = (self.project(patches.mean(dim=1)) * embeddings).sum(dim=2, keepdim=True)
        return logits + projection / math.sqrt(HEAD_WIDTH)


class FeatureCritic(nn.Module):
    """One head for each of `STAGES`. The heads share an embedding of the condition."""

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.heads = nn.ModuleList(Head(channels) for channels in STAGES)
        self.embed = Dense(schema.width, HEAD_WIDTH) if schema.fields else None

    def forward(self, features: list[Tensor], c: Tensor) -> list[Tensor]:
        """Return each head's logits [K, N, patches] under K sets of conditions c [K, N, width]."""
        embeddings = None
        if self.embed is not None:
            embeddings = unit_variance(self.embed(c.flatten(0, 1))).unflatten(0, c.shape[:2])
        return [head(stage, embeddings) for head, stage in zip(self.heads, features, strict=True)]
