"""A recipe is networks plus phases. One loop trains them all."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.engine.batches import Batch
from impasto_training.models import make_discriminator, make_generator
from impasto_training.settings import TrainSettings

Numbers = dict[str, Tensor]
EMA_RAMP = 0.05


@dataclass(frozen=True)
class Phase:
    """Every `interval` steps, `repeats` times: minimise `loss`, which also returns numbers to log.

    A GPU replays a recording of the loss, so it must neither read from the device nor keep state on the host.
    """

    network: str
    loss: Callable[[Batch], tuple[Tensor, Numbers]]
    interval: int = 1
    repeats: int = 1


@dataclass(frozen=True)
class Recipe:
    """`state` holds each phase's network by name, and whatever else a checkpoint must keep.

    A step shows `real_batches` of real pictures, which a phase's repeats take in turn. `after_step` gets the
    phases' numbers, averaged over all processes. `check` raises Diverged if need be.
    """

    state: nn.Module
    phases: list[Phase]
    optimizers: dict[str, torch.optim.Optimizer]
    dtype: torch.dtype
    after_step: Callable[[int, Numbers], Numbers] = lambda step, numbers: {}
    check: Callable[[], None] = lambda: None
    real_batches: int = 1


class Gan(nn.Module):
    """Two networks, and `average`, the running average of the generator that becomes the model."""

    generator: Any
    discriminator: Any

    def __init__(
        self, settings: TrainSettings, schema: Schema, resolution: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.settings = settings
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(settings.seed)
            self.generator = make_generator(settings, schema, resolution).to(device)
            self.discriminator = make_discriminator(settings, schema, resolution).to(device)
        self.average = copy.deepcopy(self.generator).requires_grad_(False).eval()
        self.generator.dtype = self.discriminator.dtype = dtype
        self._averaged, self._trained = (_learnt(network) for network in (self.average, self.generator))

    def prepare(self, dataset: Dataset) -> None:
        """Learn what is needed of the data before the first step."""

    def recipe(self) -> Recipe:
        raise NotImplementedError

    @torch.no_grad()
    def move_average(self, step: int, shown: int, half_life_kimg: float) -> None:
        """After a step of `shown` pictures. The half-life ramps up with the run."""
        half_life = max(min(half_life_kimg * 1000, step * shown * EMA_RAMP), 1e-8)
        torch._foreach_lerp_(self._averaged, self._trained, 1 - 0.5 ** (shown / half_life))


def _learnt(network: nn.Module) -> list[Tensor]:
    return [*network.parameters(), *(each for name, each in network.named_buffers() if ".running_" in name)]
