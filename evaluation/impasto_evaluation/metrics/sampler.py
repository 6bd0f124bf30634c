"""The samples that an evaluation scores: their conditions, their latents and their pictures."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from impasto_dataset.conditions import ConditionTable, Drawn, Indices
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Floats
from impasto_training.generator import Generator, render
from impasto_training.sampling import centre_of_mass, truncate

Centre = Literal["conditional", "global"]


class Sampler:
    """Generates numbered samples. Sample i has the conditions of the i-th of `items`, and the same z in every pass.

    `asked` holds each field's part of those conditions. `global_centre` is the model's centre of mass in W.
    """

    def __init__(
        self,
        generator: Generator,
        global_centre: Tensor,
        table: ConditionTable,
        items: Indices,
        rng: np.random.Generator,
        seed: int,
    ) -> None:
        self.generator = generator
        self.count = len(items)
        self.asked: dict[str, Drawn] = table.draw_fields(items, rng)
        self._z = generator.prior.sample(self.count, torch.Generator().manual_seed(seed))
        self._global_centre = global_centre
        self._conditional_centres: dict[bytes, Tensor] = {}

    def conditions(self, numbers: Indices, only: str | None = None) -> Floats:
        """Return the samples' condition vectors. If `only` names a field, all the others are wildcards."""
        parts = {name: drawn.vectors[numbers] for name, drawn in self.asked.items() if only in (None, name)}
        return self.generator.schema.join(parts, len(numbers))

    def pictures(self, numbers: Indices, only: str | None = None) -> Pixels:
        """Return untruncated samples. If `only` names a field, all the others are wildcards."""
        return render(self.generator, self._map(numbers, self.conditions(numbers, only)))

    def truncated_pictures(self, numbers: Indices, psi: float, centre: Centre) -> Pixels:
        """Return samples truncated towards the centre of mass of their own conditions, or towards the global one."""
        c = self.conditions(numbers)
        if centre == "global":
            target = self._global_centre
        else:
            target = torch.stack([self._conditional_centre(row) for row in c])
        return render(self.generator, truncate(self._map(numbers, c), target, psi))

    @torch.no_grad()
    def _map(self, numbers: Indices, c: Floats) -> Tensor:
        device = self.generator.device
        return self.generator.map(self._z[numbers].to(device), torch.from_numpy(c).to(device))

    def _conditional_centre(self, c: Floats) -> Tensor:
        key = c.tobytes()
        if key not in self._conditional_centres:
            self._conditional_centres[key] = centre_of_mass(self.generator, torch.from_numpy(c))
        return self._conditional_centres[key]
