"""Letting z choose the categories that a request leaves out.

A request for a landscape stands for landscapes of every style and painter. A young generator paints their average. It
does better when it is told a style and a painter that go with landscapes, so this module picks them for it.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema

# The categories of this many training pictures stand for the joint distribution of all.
EXAMPLES = 512
# The largest of many normal variables of this deviation is spread like a Gumbel variable. The best score then picks an
# example about in proportion to its match, so that a mixture of 70% and 30% is respected.
SCORE_DEVIATION = 2.7
# Above zero, the choice passes smoothly from one example to the next as z moves.
TEMPERATURE = 0.25
# If no example has all the given values, those that have the most of them are chosen from.
LEAST_MATCH = 1e-8


class WildcardFiller(nn.Module):
    """Replaces wildcard categories by those of an example that agrees with the given ones. z decides which example."""

    examples: Tensor  # [EXAMPLES, the width of the categories]
    keys: Tensor  # [z_dim, EXAMPLES], with columns of length 1

    def __init__(self, schema: Schema, z_dim: int) -> None:
        super().__init__()
        self._schema = schema
        self._categories = schema.select(field.name for field in schema.fields if isinstance(field, Category))
        self.register_buffer("examples", torch.zeros(EXAMPLES, self._categories.width))
        self.register_buffer("keys", F.normalize(torch.randn(z_dim, EXAMPLES), dim=0))

    def fit(self, dataset: Dataset) -> None:
        """Take the examples from a dataset. Until then, wildcards stay as they are."""
        rng = np.random.default_rng(0)
        items = np.resize(rng.permutation(len(dataset)), EXAMPLES)
        self.examples.copy_(torch.from_numpy(ConditionTable(dataset, self._categories).draw(items, rng)))

    def forward(self, z: Tensor, c: Tensor) -> Tensor:
        """Return c [N or 1, schema.width] with its categories filled in for each of z [N, z_dim]."""
        if not self._categories.fields:
            return c
        parts = self._schema.split(c)
        examples = self._categories.split(self.examples)
        # This is 1 for a wildcard and 0 for a given value, and lies between them during a slide from one to the other.
        missing = {name: (1 - parts[name].sum(dim=1, keepdim=True)).clamp(0, 1) for name in examples}

        scores = SCORE_DEVIATION * (z @ self.keys)
        for name, values in examples.items():
            match = parts[name] @ values.t() + missing[name]
            scores = scores + match.clamp(min=LEAST_MATCH).log()
        choice = (scores / TEMPERATURE).softmax(dim=1)

        for name, values in examples.items():
            parts[name] = parts[name] + missing[name] * (choice @ values)
        return torch.cat([part.expand(z.shape[0], -1) for part in parts.values()], dim=1)
