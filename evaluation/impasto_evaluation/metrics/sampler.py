"""The samples that an evaluation scores: their conditions, their latents and their pictures."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from impasto_dataset.conditions import ConditionTable, Drawn, Indices
from impasto_dataset.fields import Choice, Floats
from impasto_dataset.images import Pixels
from impasto_evaluation.metrics.compact import draw_compact
from impasto_training.generator import render
from impasto_training.sampling import centre_of_mass, truncate
from impasto_training.storage.models import StoredModel

Centre = Literal["conditional", "global"]


class Sampler:
    """Generates numbered samples. Sample i has the conditions of the i-th of `items`, and the same z in every pass.

    `asked` holds each field's part of those conditions, in compact form. `has_wildcards` says whether the model was
    trained with fields left out.
    """

    def __init__(
        self, model: StoredModel, table: ConditionTable, items: Indices, rng: np.random.Generator, seed: int
    ) -> None:
        self.generator = model.generator
        self.has_wildcards = model.card.settings.masking.p > 0
        self.count = len(items)
        self.asked: dict[str, Drawn] = draw_compact(table, items, rng)
        self._table = table
        self._items = items
        self._rng = rng
        self._z = self.generator.prior.sample(self.count, torch.Generator().manual_seed(seed))
        self._global_centre = torch.tensor(model.arrays["centre"], device=self.generator.device)
        self._conditional_centres: dict[bytes, Tensor] = {}

    def conditions(self, numbers: Indices, only: str | None = None) -> Floats:
        """Return the samples' condition vectors. If `only` names a field, all the others are wildcards."""
        parts = {}
        for field in self.generator.schema.fields:
            if only is not None and field.name != only:
                continue
            if isinstance(field, Choice):
                # Its full vectors may be thousands wide, so they are made for one batch at a time.
                column = self._table.columns[field.name]
                parts[field.name] = column.draw(self._items[numbers], self._rng, "one").vectors
            else:
                parts[field.name] = self.asked[field.name].vectors[numbers]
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
