"""A StyleGAN2 generator in which w places things directly.

In StyleGAN2 every picture starts from the same 4 x 4 constant, and w only scales whole channels. A short run never
finds the indirect ways to move things about, so its pictures share one layout. Here w also decides the 4 x 4 start and
the noise inputs.
"""

import math

import torch
from torch import Tensor

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise
from impasto_training.models.layers import Dense, unit_variance
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan
from impasto_training.models.wildcards import WildcardFiller

# A noise field is a weighted sum of this many fixed random patterns.
NOISE_PATTERNS = 64
# The weights are sines of w. At this frequency two seeds get unrelated fields, and a slide between them is smooth.
NOISE_FREQUENCY = 3
# Finer layers keep StyleGAN2's noise, because their patterns would outweigh the rest of the model.
MAX_PATTERN_SIDE = 64


class PlacedStyleGan(StyleGan):
    """StyleGAN2 whose start and noise fields follow from the first layer's w, which therefore holds the layout."""

    frequencies: Tensor  # [w_dim, NOISE_PATTERNS]
    patterns: Tensor  # [NOISE_PATTERNS, the pixels of all the fields]

    def __init__(self, settings: NetworkSettings, schema: Schema, resolution: int) -> None:
        super().__init__(settings, schema, resolution)
        self.filler = WildcardFiller(schema, settings.z_dim)
        self.placement = Dense(settings.w_dim, self.constant.numel())

        sides = [conv.noise.shape[2] for conv, _ in self._convs()]
        self._pattern_sides = [side for side in sides if side <= MAX_PATTERN_SIDE]
        pixels = sum(side**2 for side in self._pattern_sides)
        frequencies = torch.randn(settings.w_dim, NOISE_PATTERNS) * (NOISE_FREQUENCY / math.sqrt(settings.w_dim))
        self.register_buffer("frequencies", frequencies)
        # A sine has a mean square of one half, so this scale gives the fields a variance of 1.
        self.register_buffer("patterns", torch.randn(NOISE_PATTERNS, pixels) * math.sqrt(2 / NOISE_PATTERNS))

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        """Map z and c to w [N, layers, w_dim], after z has chosen the categories that c leaves out."""
        return super().map(z, self.filler(z, c))

    def start(self, w: Tensor) -> Tensor:
        """Return the constant plus a linear map of w [N, w_dim], as features [N, C, 4, 4]."""
        channels, height, width = self.constant.shape
        offsets = self.placement(w).view(-1, height, width, channels)
        return self.constant + offsets.permute(0, 3, 1, 2)

    def noise_fields(self, w: Tensor, noise: Noise) -> list[Tensor | None]:
        """Return each layer's noise field for w [N, layers, w_dim]. The same w always has the same coarse fields."""
        fields = super().noise_fields(w, noise)
        if noise == "none":
            return fields
        first_w = w[:, 0]
        if isinstance(noise, torch.Generator):
            # Training treats the fields as given. An inversion needs their gradient, since they move with w.
            first_w = first_w.detach()
        weights = (unit_variance(first_w) @ self.frequencies).sin()
        flat_fields = (weights @ self.patterns).split([side**2 for side in self._pattern_sides], dim=1)
        for index, (field, side) in enumerate(zip(flat_fields, self._pattern_sides, strict=True)):
            fields[index] = field.reshape(-1, 1, side, side)
        return fields
