"""What sampling and metrics know about a generator, whatever its architecture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Literal, Protocol

import numpy as np
import torch
from torch import Tensor

from impasto_dataset.images import Pixels
from impasto_dataset.schema import Schema
from impasto_training.engine import cuda_graphs
from impasto_training.engine.cuda_graphs import Recorder

Noise = Literal["const", "none"] | torch.Generator
REPLAYED_BATCH, REPLAYED_PIXELS = 32, 2**21


@dataclass(frozen=True)
class Prior:
    """The distribution of z: standard normal, or uniform from -1 to 1."""

    dimensions: int
    uniform: bool = False

    def sample(self, count: int, rng: torch.Generator) -> Tensor:
        return self._from_normal(torch.randn(count, self.dimensions, generator=rng, device=rng.device))

    def for_seeds(self, seeds: Sequence[int]) -> Tensor:
        """Each seed's own z. NumPy guarantees that RandomState's stream never changes."""
        rows = [np.random.RandomState(seed).standard_normal(self.dimensions) for seed in seeds]
        return self._from_normal(torch.from_numpy(np.array(rows, np.float32).reshape(len(seeds), self.dimensions)))

    def _from_normal(self, z: Tensor) -> Tensor:
        return torch.erf(z / math.sqrt(2)) if self.uniform else z

    def blend(self, weights: Tensor, z: Tensor) -> Tensor:
        """Mixtures [M, K] of z [K, dimensions], moved so that they follow the prior (Agustsson et al. 2019)."""
        distinct, index = z.unique(dim=0, return_inverse=True)
        merged = weights.new_zeros(len(weights), len(distinct)).index_add(1, index, weights)
        if not self.uniform:
            return merged @ distinct / merged.norm(dim=1, keepdim=True)
        rows = zip((merged @ distinct).cpu().double(), merged.cpu().double().abs(), strict=True)
        return torch.stack([_evened(mixture, widths[widths > 1e-3 * widths.max()]) for mixture, widths in rows]).to(z)


def _evened(mixture: Tensor, widths: Tensor) -> Tensor:
    """2 F - 1, where F is the distribution function of a sum of uniform variables from -widths to widths."""
    if (count := len(widths)) == 1:
        return mixture / widths
    if count > 4:
        return torch.erf(mixture / widths.norm() * math.sqrt(1.5))
    signs = torch.cartesian_prod(*[torch.tensor([1.0, -1.0], dtype=widths.dtype)] * count)
    ramps = (mixture[:, None] + signs @ widths).relu() ** count
    return 2 * (ramps @ signs.prod(dim=1)) / (math.factorial(count) * (2 * widths).prod()) - 1


class Generator(Protocol):
    """`w_slope` is that of the leaky ReLU from which w comes, or 1."""

    w_slope: float
    schema: Schema
    prior: Prior
    resolution: int
    dtype: torch.dtype

    @property
    def device(self) -> torch.device: ...

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        """z [N, prior.dimensions] and c [N or 1, schema.width] to w [N, layers, width]."""

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        """Images [N, 3, resolution, resolution], float32, nominally from -1 to 1."""


def to_pixels(images: Tensor) -> Pixels:
    """[N, 3, H, W] from -1 to 1, to [N, H, W, 3] uint8."""
    return _to_host(_quantise(images))


def _quantise(images: Tensor) -> Tensor:
    return (images * 127.5).add_(128).clamp_(0, 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def _to_host(pixels: Tensor) -> Pixels:
    """Copies into pinned memory are several times faster."""
    if pixels.is_cuda:
        return torch.empty(pixels.shape, dtype=pixels.dtype, pin_memory=True).copy_(pixels).numpy()
    return pixels.cpu().numpy()


def from_pixels(pixels: Pixels, device: torch.device) -> Tensor:
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def batch_size(generator: Generator) -> int:
    """As many pictures as keep the device busy; on a CPU, few enough to stay in its cache."""
    return max(1, (2**23 if generator.device.type == "cuda" else 2**18) // max(generator.resolution, 64) ** 2)


@torch.no_grad()
def render(generator: Generator, w: Tensor) -> Pixels:
    """Pictures for any number of w, in batches."""
    parts = [to_pixels(generator.synthesize(part)) for part in w.split(batch_size(generator))]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Renderer:
    """As `render`, for a frozen generator. A GPU replays small batches, whose cost is their launches."""

    def __init__(self, generator: Generator) -> None:
        self.generator, self._lock = generator, Lock()
        self._recorder: Recorder | None = None
        self._by_count: dict[int, Callable[[Tensor], Tensor]] = {}

    @torch.no_grad()
    def __call__(self, w: Tensor) -> Pixels:
        generator = self.generator
        if (
            not cuda_graphs.can_record(w.device)
            or len(w) > REPLAYED_BATCH
            or len(w) * generator.resolution**2 > REPLAYED_PIXELS
        ):
            return render(generator, w)
        with self._lock:
            self._recorder = self._recorder or Recorder(generator.device, generator.dtype)
            if self._recorder.is_active and len(w) not in self._by_count:
                self._by_count[len(w)] = draw = self._recorder(self._draw)
                direct = draw(w)
                with self._recorder.on_trial() as compare:
                    compare(draw(w), direct)
                return _to_host(direct)
            return _to_host(self._by_count.get(len(w), self._draw)(w))

    def _draw(self, w: Tensor) -> Tensor:
        return _quantise(self.generator.synthesize(w))


@torch.no_grad()
def sample(generator: Generator, z: Tensor, c: Tensor) -> Pixels:
    """Untruncated pictures."""
    return render(generator, generator.map(z.to(generator.device), c.to(generator.device)))
