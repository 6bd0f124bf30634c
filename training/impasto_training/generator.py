"""The `Generator` protocol, which is all that sampling, editing and metrics know of a generator, and rendering."""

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

# A generator's noise inputs are its stored constants, or zeros, or fresh draws from a random generator.
Noise = Literal["const", "none"] | torch.Generator

# A batch of this many pixels keeps a GPU busy. On a CPU, it still fits in the cache.
GPU_BATCH_PIXELS = 2**23
CPU_BATCH_PIXELS = 2**18
# Batches up to these sizes cost a GPU less than their launches cost the host, so they are replayed as CUDA graphs.
MAX_REPLAYED_BATCH = 32
MAX_REPLAYED_PIXELS = 2**21
# A sum of more uniform variables than this is treated as normal.
MAX_EXACT_TERMS = 4


@dataclass(frozen=True)
class Prior:
    """The distribution of z, which is standard normal, or uniform from -1 to 1."""

    dimensions: int
    uniform: bool = False

    def sample(self, count: int, rng: torch.Generator) -> Tensor:
        """Draw z [count, dimensions] on the device of `rng`."""
        return self._from_normal(torch.randn(count, self.dimensions, generator=rng, device=rng.device))

    def for_seeds(self, seeds: Sequence[int]) -> Tensor:
        """Return the z [len(seeds), dimensions] that belongs to each seed.

        NumPy guarantees that the stream of `RandomState` never changes, so a seed keeps its picture.
        """
        rows = [np.random.RandomState(seed).standard_normal(self.dimensions) for seed in seeds]
        normal = np.array(rows, np.float32).reshape(len(seeds), self.dimensions)
        return self._from_normal(torch.from_numpy(normal))

    def _from_normal(self, z: Tensor) -> Tensor:
        return torch.erf(z / math.sqrt(2)) if self.uniform else z

    def blend(self, weights: Tensor, z: Tensor) -> Tensor:
        """Mix z [K, dimensions] by each row of weights [M, K], so that the mixtures follow the prior too.

        A plain weighted sum is more concentrated than the prior. It is moved back by distribution matching
        (Agustsson et al. 2019), which assumes independent z, so equal z are merged first.
        """
        distinct_z, index = z.unique(dim=0, return_inverse=True)
        weights = weights.new_zeros(len(weights), len(distinct_z)).index_add(1, index, weights)
        mixtures = weights @ distinct_z
        if not self.uniform:
            return mixtures / weights.norm(dim=1, keepdim=True)
        rows = zip(mixtures.cpu().double(), weights.cpu().double().abs(), strict=True)
        return torch.stack([_make_uniform(mixture, widths) for mixture, widths in rows]).to(z)


def _make_uniform(mixture: Tensor, widths: Tensor) -> Tensor:
    """Return 2 F(mixture) - 1, where F is the distribution function of a sum of uniforms from -widths to widths."""
    # The exact formula divides by each width, so negligible terms are left out.
    widths = widths[widths > 1e-3 * widths.max()]
    count = len(widths)
    if count == 1:
        return mixture / widths
    if count > MAX_EXACT_TERMS:
        return torch.erf(mixture / widths.norm() * math.sqrt(1.5))
    # F is a sum over the corners of the box of all terms, by inclusion and exclusion.
    corners = torch.cartesian_prod(*[torch.tensor([1.0, -1.0], dtype=widths.dtype)] * count)
    ramps = (mixture[:, None] + corners @ widths).relu() ** count
    cumulative = (ramps @ corners.prod(dim=1)) / (math.factorial(count) * (2 * widths).prod())
    return 2 * cumulative - 1


class Generator(Protocol):
    """A conditional generator of square pictures, whatever its architecture.

    `w_slope` is the slope of the leaky ReLU from which w comes, or 1 if there is none.
    """

    w_slope: float
    schema: Schema
    prior: Prior
    resolution: int
    dtype: torch.dtype

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        """Map z [N, prior.dimensions] and c [N or 1, schema.width] to w [N, layers, width]."""

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        """Turn w into float32 images [N, 3, resolution, resolution], nominally from -1 to 1."""


def to_pixels(images: Tensor) -> Pixels:
    """Convert images [N, 3, H, W] from -1 to 1 into uint8 pixels [N, H, W, 3] on the host."""
    return _to_host(_quantise(images))


def from_pixels(pixels: Pixels, device: torch.device) -> Tensor:
    """Convert uint8 pixels [N, H, W, 3] into images [N, 3, H, W] from -1 to 1 on `device`."""
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def _quantise(images: Tensor) -> Tensor:
    levels = (images * 127.5).add_(128).clamp_(0, 255).to(torch.uint8)
    return levels.permute(0, 2, 3, 1).contiguous()


def _to_host(pixels: Tensor) -> Pixels:
    if pixels.is_cuda:
        # A copy into pinned memory is several times faster.
        pinned = torch.empty(pixels.shape, dtype=pixels.dtype, pin_memory=True)
        return pinned.copy_(pixels).numpy()
    return pixels.cpu().numpy()


def batch_size(generator: Generator) -> int:
    """Return how many pictures the generator's device renders best at a time."""
    pixels = GPU_BATCH_PIXELS if generator.device.type == "cuda" else CPU_BATCH_PIXELS
    return max(1, pixels // max(generator.resolution, 64) ** 2)


@torch.no_grad()
def render(generator: Generator, w: Tensor) -> Pixels:
    """Render any number of w in batches, as uint8 pixels [N, H, W, 3]."""
    parts = [to_pixels(generator.synthesize(part)) for part in w.split(batch_size(generator))]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@torch.no_grad()
def sample(generator: Generator, z: Tensor, c: Tensor) -> Pixels:
    """Render the untruncated pictures of z and c, as uint8 pixels [N, H, W, 3]."""
    return render(generator, generator.map(z.to(generator.device), c.to(generator.device)))


class Renderer:
    """Renders as `render` does, for a frozen generator. On a GPU it replays small batches as CUDA graphs."""

    def __init__(self, generator: Generator) -> None:
        self.generator = generator
        self._lock = Lock()
        self._recorder: cuda_graphs.Recorder | None = None
        self._graph_by_batch_size: dict[int, Callable[[Tensor], Tensor]] = {}

    @torch.no_grad()
    def __call__(self, w: Tensor) -> Pixels:
        """Render w as uint8 pixels [N, H, W, 3]."""
        is_small = len(w) <= MAX_REPLAYED_BATCH and len(w) * self.generator.resolution**2 <= MAX_REPLAYED_PIXELS
        if not (is_small and cuda_graphs.can_record(w.device)):
            return render(self.generator, w)
        # The graphs share their memory, so one thread's result must reach the host before another thread replays.
        with self._lock:
            return _to_host(self._replay(w))

    def _replay(self, w: Tensor) -> Tensor:
        """Replay the graph for this batch size. The first batch of each size records the graph and checks it."""
        if self._recorder is None:
            self._recorder = cuda_graphs.Recorder(self.generator.device, self.generator.dtype)
        if not self._recorder.is_active:
            return self._draw(w)
        if len(w) in self._graph_by_batch_size:
            return self._graph_by_batch_size[len(w)](w)

        graph = self._graph_by_batch_size[len(w)] = self._recorder.wrap(self._draw)
        direct = graph(w)
        with self._recorder.fall_back_on_failure():
            cuda_graphs.check_replay(graph(w), direct)
        return direct

    def _draw(self, w: Tensor) -> Tensor:
        return _quantise(self.generator.synthesize(w))
