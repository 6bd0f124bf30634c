"""Negatives: the wrong conditions against which a picture's own condition is ranked."""

import numpy as np
import torch
from torch import Tensor

from impasto_dataset.fields import Text
from impasto_dataset.schema import Schema

MAX_NEGATIVES = 7


class Negatives:
    """Takes each picture's negatives from its neighbours in the batch.

    Only labels and tags are ranked. A free text fits one picture and would be learnt by heart, so it takes part only
    in a model that has nothing else.
    """

    def __init__(self, schema: Schema, device: torch.device) -> None:
        labels_and_tags = [field for field in schema.fields if not isinstance(field, Text) or field.tags]
        ranked_fields = labels_and_tags or schema.fields
        # Each row belongs to one ranked field, and is 1 in that field's slots of the condition.
        rows = [schema.join({field.name: np.ones(field.width, np.float32)}, 1) for field in ranked_fields]
        self._field_slots = torch.from_numpy(np.concatenate(rows)).to(device)

    def __call__(self, c: Tensor) -> Tensor:
        """Return [K, N, width]: the ranked fields of c [N, width] first, and then those of K - 1 neighbours.

        A field that is a wildcard in a picture's own condition is a wildcard in its negatives too.
        """
        is_field_given = c.abs() @ self._field_slots.t() > 0
        given_slots = is_field_given.to(c.dtype) @ self._field_slots
        count = min(1 + MAX_NEGATIVES, len(c))
        return torch.stack([c.roll(shift, 0) for shift in range(count)]) * given_slots
