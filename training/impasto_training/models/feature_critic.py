"""Small conditional discriminators on a frozen ResNet's features (Kumari et al. 2022; Sauer et al. 2021)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.models.layers import Conv, Dense, unit_variance

# The channels of ResNet-18's first stages.
STAGES = (64, 128, 256)
WIDTH, SMALLEST = 64, 4


class Head(nn.Module):
    """It judges each patch, and adds to all of them how well the whole picture fits the condition."""

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("scale", torch.ones(channels, 1, 1))
        self.narrow, self.conv = Conv(channels, WIDTH, 1, None), Conv(WIDTH, WIDTH, 3, None)
        self.patch, self.project = Dense(WIDTH, 1), Dense(WIDTH, WIDTH)

    def standardise(self, features: Tensor) -> None:
        """To these real pictures' features. Channels that are nearly dead stay small."""
        variance, mean = torch.var_mean(features.float(), dim=(0, 2, 3))
        self.mean.copy_(mean[:, None, None])
        self.scale.copy_((variance + 0.1 * variance.mean() + 1e-8).rsqrt()[:, None, None])

    def forward(self, features: Tensor, embeddings: Tensor | None) -> Tensor:
        x = self.narrow((features - self.mean.to(features.dtype)) * self.scale.to(features.dtype))
        x = self.conv(F.avg_pool2d(x, 2) if x.shape[2] > SMALLEST else x).float().permute(0, 2, 3, 1).flatten(1, 2)
        patches = self.patch(x.flatten(0, 1)).view(1, len(x), -1)
        if embeddings is None:
            return patches
        return patches + (self.project(x.mean(dim=1)) * embeddings).sum(dim=2, keepdim=True) / math.sqrt(WIDTH)


class FeatureCritic(nn.Module):
    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.heads = nn.ModuleList(map(Head, STAGES))
        self.embed = Dense(schema.width, WIDTH) if schema.fields else None

    def forward(self, features: list[Tensor], c: Tensor) -> list[Tensor]:
        """Each head's logits [K, N, patches], under each of K sets of conditions c [K, N, width]."""
        embeddings = self.embed and unit_variance(self.embed(c.flatten(0, 1))).unflatten(0, c.shape[:2])
        return [head(each, embeddings) for head, each in zip(self.heads, features, strict=True)]
