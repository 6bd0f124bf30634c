"""The pictures and conditions of each step. They depend on the seed and the step alone, so a resumed run repeats."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from impasto_dataset.conditions import ConditionTable, Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats
from impasto_dataset.schema import Schema
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.settings import TrainSettings

# Each use of the run's seed has a stream of its own.
STEP_STREAM = 0
EPOCH_STREAM = 1
LOSS_STREAM = 2
# The host prepares up to this many steps while a GPU works on the one before them.
PREFETCHED_STEPS = 3
# The pictures are kept on a GPU if they fit in this share of its free memory. They go there in pieces of this size.
RESIDENT_SHARE = 0.5
UPLOAD_BYTES = 2**28


@dataclass(frozen=True)
class Batch:
    """What a loss sees.

    `pixels` [N, H, W, 3] are real uint8 pictures, and `c` [N, width] are their conditions. `fake_c` are the
    conditions of other, random pictures, for the generator. `rng` is the source of all the loss's randomness.
    """

    pixels: Tensor
    c: Tensor
    fake_c: Tensor
    rng: torch.Generator

    def real(self) -> Tensor:
        """Return the real pictures as images [N, 3, H, W] from -1 to 1."""
        return (self.pixels / 127.5).sub_(1).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class StepData:
    """One process's share of the batches of a step. The tensors are as in `Batch`, with a first axis for batches."""

    pixels: Tensor
    c: Tensor
    fake_c: Tensor


class Batches:
    """Draws real pictures in a new order each epoch, with conditions that are masked alike for real and generated."""

    def __init__(
        self,
        dataset: Dataset,
        schema: Schema,
        settings: TrainSettings,
        device: torch.device,
        world: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self.dataset = dataset
        self.settings = settings
        self.device = device
        self.world = world
        self.table = ConditionTable(dataset, schema)
        self._resident_pixels: Tensor | None = None
        self._epoch = -1
        self._epoch_order: Indices = np.empty(0, np.int64)
        self._queued_steps: deque[torch.cuda.Event] = deque()

    def at(self, step: int, real_batches: int = 1, fake_batches: int = 1) -> StepData:
        """Draw a step's batches of real pictures, and its batches of conditions for generated ones.

        Every process draws all of them alike, and then keeps its share of each.
        """
        batch = self.settings.batch
        rng = np.random.default_rng([self.settings.seed, STEP_STREAM, step])
        real_items = np.stack([self.items(step * real_batches + index) for index in range(real_batches)])
        fake_items = rng.integers(len(self.dataset), size=(fake_batches, batch))
        all_c = self._masked_conditions(np.concatenate([real_items, fake_items]), rng)

        share = self.world.share(batch)
        self._wait_for_device()
        pixels = self._pixels(real_items[:, share].ravel())
        if self.settings.mirror:
            is_flipped = (rng.random(real_items.shape) < 0.5)[:, share]
            pixels = torch.where(self._upload(is_flipped.reshape(-1, 1, 1, 1)), pixels.flip(2), pixels)
        c, fake_c = self._upload(all_c[:, share]).split([real_batches, fake_batches])
        return StepData(pixels=pixels.unflatten(0, (real_batches, -1)), c=c, fake_c=fake_c)

    def items(self, batch_index: int) -> Indices:
        """Return the dataset indices of one batch, across all processes. A batch may span several epochs."""
        first = batch_index * self.settings.batch
        epochs, positions = np.divmod(np.arange(first, first + self.settings.batch), len(self.dataset))
        return np.concatenate([self._order(epoch)[positions[epochs == epoch]] for epoch in np.unique(epochs)])

    def make_resident(self) -> None:
        """Keep all pictures on the GPU, if they fit easily in the memory that training has left free."""
        if self.device.type != "cuda":
            return
        count = len(self.dataset)
        side = self.dataset.resolution
        picture_bytes = side * side * 3
        free_bytes, _ = torch.cuda.mem_get_info(self.device)
        if count * picture_bytes > RESIDENT_SHARE * free_bytes:
            return
        resident = torch.empty(count, side, side, 3, dtype=torch.uint8, device=self.device)
        pictures_per_upload = UPLOAD_BYTES // picture_bytes
        for first in range(0, count, pictures_per_upload):
            end = min(first + pictures_per_upload, count)
            resident[first:end] = torch.from_numpy(self.dataset.images(np.arange(first, end)))
        self._resident_pixels = resident

    def _order(self, epoch: int) -> Indices:
        if epoch != self._epoch:
            rng = np.random.default_rng([self.settings.seed, EPOCH_STREAM, epoch])
            self._epoch = epoch
            self._epoch_order = rng.permutation(len(self.dataset))
        return self._epoch_order

    def _masked_conditions(self, items: Indices, rng: np.random.Generator) -> Floats:
        """Return the conditions [batches, N, width] of items [batches, N], with some fields made wildcards."""
        c = self.table.draw(items.ravel(), rng, self.settings.texts)
        masking = self.settings.masking
        p: float | NDArray = masking.p
        if masking.varied and masking.p:
            # Beta(a, 1) has the mean a / (a + 1), which this a makes p.
            p = rng.beta(masking.p / (1 - masking.p), 1, (len(c), 1))
        masked = self.table.schema.mask(c, masking.k, p, rng)
        return masked.reshape(*items.shape, c.shape[1])

    def _pixels(self, items: Indices) -> Tensor:
        if self._resident_pixels is None:
            return self._upload(self.dataset.images(items))
        return self._resident_pixels[self._upload(items)]

    def _upload(self, array: NDArray) -> Tensor:
        tensor = torch.from_numpy(array).contiguous()
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def _wait_for_device(self) -> None:
        """Keep the host from running further ahead of a GPU, since each waiting step holds pinned memory."""
        if self.device.type != "cuda":
            return
        self._queued_steps.append(torch.cuda.current_stream(self.device).record_event())
        if len(self._queued_steps) > PREFETCHED_STEPS:
            self._queued_steps.popleft().synchronize()
