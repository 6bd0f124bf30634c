"""What sampling and metrics know about a generator, whatever its architecture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import torch
from torch import Tensor

from impasto_dataset.images import Pixels
from impasto_dataset.schema import Schema

Noise = Literal["const", "none"] | torch.Generator


@dataclass(frozen=True)
class Prior:
    """The standard normal distribution of z."""

    dimensions: int

    def sample(self, count: int, rng: torch.Generator) -> Tensor:
        return torch.randn(count, self.dimensions, generator=rng, device=rng.device)

    def blend(self, weights: Tensor, z: Tensor) -> Tensor:
        """Mixtures [M, K] of z [K, dimensions], rescaled to follow the prior (Agustsson et al. 2019)."""
        distinct, index = z.unique(dim=0, return_inverse=True)
        merged = weights.new_zeros(len(weights), len(distinct)).index_add(1, index, weights)
        return merged @ distinct / merged.norm(dim=1, keepdim=True)

    def for_seeds(self, seeds: Sequence[int]) -> Tensor:
        """Each seed's own z. NumPy guarantees that RandomState's stream never changes."""
        rows = [np.random.RandomState(seed).standard_normal(self.dimensions) for seed in seeds]
        return torch.from_numpy(np.array(rows, np.float32).reshape(len(seeds), self.dimensions))


class Generator(Protocol):
    schema: Schema
    prior: Prior
    resolution: int

    @property
    def device(self) -> torch.device: ...

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        """z [N, prior.dimensions] and c [N, schema.width] to w [N, layers, width]."""

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        """Images [N, 3, resolution, resolution], float32, nominally from -1 to 1."""


def to_pixels(images: Tensor) -> Pixels:
    """[N, 3, H, W] from -1 to 1, to [N, H, W, 3] uint8."""
    return (images * 127.5 + 128).clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous().cpu().numpy()


def from_pixels(pixels: Pixels, device: torch.device) -> Tensor:
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def batch_size(generator: Generator) -> int:
    """As many pictures as keep the device busy; on a CPU, few enough to stay in its cache."""
    return max(1, (2**23 if generator.device.type == "cuda" else 2**17) // max(generator.resolution, 64) ** 2)


@torch.no_grad()
def render(generator: Generator, w: Tensor) -> Pixels:
    """Pictures for any number of w, in batches."""
    return np.concatenate([to_pixels(generator.synthesize(part)) for part in w.split(batch_size(generator))])


@torch.no_grad()
def sample(generator: Generator, z: Tensor, c: Tensor) -> Pixels:
    """Untruncated pictures."""
    return render(generator, generator.map(z.to(generator.device), c.to(generator.device)))
