"""What each training step draws. It depends on the seed and the step alone, so a resumed run repeats it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from impasto_dataset.conditions import ConditionTable, Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.generator import from_pixels
from impasto_training.settings import TrainSettings


class Batches:
    """Real pictures in a new order each epoch, and conditions masked alike for real and generated ones."""

    def __init__(self, dataset: Dataset, schema: Schema, settings: TrainSettings, device: torch.device) -> None:
        self.dataset, self.settings, self.device = dataset, settings, device
        self.table = ConditionTable(dataset, schema)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def items(self, step: int) -> Indices:
        batch = self.settings.batch
        epochs, positions = np.divmod(np.arange(step * batch, (step + 1) * batch), len(self.dataset))
        return np.concatenate([self._shuffled(epoch)[positions[epochs == epoch]] for epoch in np.unique(epochs)])

    def _shuffled(self, epoch: int) -> Indices:
        if epoch != self._epoch:
            rng = np.random.default_rng([self.settings.seed, 1, epoch])
            self._epoch, self._order = epoch, rng.permutation(len(self.dataset))
        return self._order

    def conditions(self, items: Indices, rng: np.random.Generator) -> Tensor:
        c, masking = self.table.draw(items, rng, self.settings.texts), self.settings.masking
        return torch.from_numpy(self.table.schema.mask(c, masking.k, masking.p, rng)).to(self.device)

    def at(self, step: int) -> "Batch":
        rng = np.random.default_rng([self.settings.seed, 0, step])
        items = self.items(step)
        pixels = self.dataset.images(items)
        if self.settings.mirror:
            flipped = rng.random(len(items)) < 0.5
            pixels[flipped] = pixels[flipped, :, ::-1]
        torch_rng = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        return Batch(from_pixels(pixels, self.device), self.conditions(items, rng), rng, torch_rng, self)


@dataclass(frozen=True)
class Batch:
    """`real` is [N, 3, H, W] from -1 to 1, `c` its conditions. `rng` draws on the host, `torch_rng` on the device."""

    real: Tensor
    c: Tensor
    rng: np.random.Generator
    torch_rng: torch.Generator
    source: Batches

    def fresh_conditions(self, count: int) -> Tensor:
        """Conditions for generated pictures: those of random items."""
        return self.source.conditions(self.rng.integers(len(self.source.dataset), size=count), self.rng)
