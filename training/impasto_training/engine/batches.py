"""What each training step draws. It depends on the seed and the step alone, so a resumed run repeats it."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from impasto_dataset.conditions import ConditionTable, Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.settings import TrainSettings

# The host prepares up to this many steps while a GPU works on the one before them.
PREFETCHED_STEPS = 3
RESIDENT_SHARE, UPLOAD_BYTES = 0.5, 2**28


@dataclass(frozen=True)
class Drawn:
    """One process's share of a step. The first axis counts batches.

    `pixels` is [batches, N, H, W, 3] uint8, with conditions `c`. `fake_c` are those of random items.
    """

    pixels: Tensor
    c: Tensor
    fake_c: Tensor


@dataclass(frozen=True)
class Batch:
    """What a loss sees: conditions `c` of the real pictures, `fake_c` for generated ones, and the device's `rng`."""

    pixels: Tensor
    c: Tensor
    fake_c: Tensor
    rng: torch.Generator

    def real(self) -> Tensor:
        """[N, 3, H, W] from -1 to 1."""
        return (self.pixels / 127.5).sub_(1).permute(0, 3, 1, 2)


class Batches:
    """Real pictures in a new order each epoch, and conditions masked alike for real and generated ones."""

    def __init__(
        self,
        dataset: Dataset,
        schema: Schema,
        settings: TrainSettings,
        device: torch.device,
        world: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self.dataset, self.settings, self.device, self.world = dataset, settings, device, world
        self.table = ConditionTable(dataset, schema)
        self.resident: Tensor | None = None
        self._epoch, self._order = -1, np.empty(0, np.int64)
        self._queued: deque[torch.cuda.Event] = deque()

    def items(self, number: int) -> Indices:
        """Those of a batch, for all processes together."""
        batch = self.settings.batch
        epochs, positions = np.divmod(np.arange(number * batch, (number + 1) * batch), len(self.dataset))
        return np.concatenate([self._shuffled(epoch)[positions[epochs == epoch]] for epoch in np.unique(epochs)])

    def _shuffled(self, epoch: int) -> Indices:
        if epoch != self._epoch:
            rng = np.random.default_rng([self.settings.seed, 1, epoch])
            self._epoch, self._order = epoch, rng.permutation(len(self.dataset))
        return self._order

    def make_resident(self) -> None:
        """Keep the pictures on the GPU, if they fit easily in what training has left free."""
        size, count = self.dataset.resolution, len(self.dataset)
        if (
            self.device.type != "cuda"
            or count * size * size * 3 > RESIDENT_SHARE * torch.cuda.mem_get_info(self.device)[0]
        ):
            return
        self.resident = torch.empty(count, size, size, 3, dtype=torch.uint8, device=self.device)
        for items in torch.arange(count).split(UPLOAD_BYTES // (size * size * 3)):
            self.resident[items[0] : items[-1] + 1] = torch.from_numpy(self.dataset.images(items))

    def at(self, step: int, real: int = 1, fake: int = 1) -> Drawn:
        """`real` batches of pictures and `fake` batches of conditions. All processes draw alike, and keep a share."""
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, 0, step])
        items = np.stack([self.items(step * real + number) for number in range(real)])
        every = np.concatenate([items, rng.integers(len(self.dataset), size=(fake, settings.batch))])
        c = self.table.draw(every.ravel(), rng, settings.texts)
        k, p, is_varied = settings.masking.k, settings.masking.p, settings.masking.varied
        c = self.table.schema.mask(c, k, rng.beta(p / (1 - p), 1, (len(c), 1)) if is_varied and p else p, rng).reshape(
            *every.shape, c.shape[1]
        )
        share = self.world.share(settings.batch)
        self._wait_for_room()
        own = items[:, share].ravel()
        pixels = self._upload(self.dataset.images(own)) if self.resident is None else self.resident[self._upload(own)]
        if settings.mirror:
            flipped = self._upload((rng.random(items.shape) < 0.5)[:, share].reshape(-1, 1, 1, 1))
            pixels = torch.where(flipped, pixels.flip(2), pixels)
        return Drawn(pixels.unflatten(0, (real, -1)), *self._upload(c[:, share]).split([real, fake]))

    def _upload(self, array: NDArray) -> Tensor:
        tensor = torch.from_numpy(array).contiguous()
        return (
            tensor.pin_memory().to(self.device, non_blocking=True)
            if self.device.type == "cuda"
            else tensor.to(self.device)
        )

    def _wait_for_room(self) -> None:
        if self.device.type == "cuda":
            self._queued.append(torch.cuda.current_stream(self.device).record_event())
            if len(self._queued) > PREFETCHED_STEPS:
                self._queued.popleft().synchronize()
