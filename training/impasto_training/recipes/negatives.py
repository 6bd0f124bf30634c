"""The wrong conditions against which a picture's own is ranked."""

import numpy as np
import torch
from torch import Tensor

from impasto_dataset.schema import Schema, Text

RIVALS = 7


class Negatives:
    """Labels and tags. Free text only if there is nothing else: it fits one picture, and would be learnt by heart."""

    def __init__(self, schema: Schema, device: torch.device) -> None:
        names = [field.name for field in schema.fields if not isinstance(field, Text) or field.tags] or schema.names
        slots = [schema.join({name: np.ones(schema.field(name).width, np.float32)}, 1) for name in names]
        self._slots = torch.from_numpy(np.concatenate(slots)).to(device)

    def __call__(self, c: Tensor) -> Tensor:
        """[K, N, width]: the labels of c [N, width], then those of its neighbours. A wildcard stays one in all."""
        asked = (c.abs() @ self._slots.t() > 0).to(c.dtype) @ self._slots
        return torch.stack([c.roll(shift, 0) for shift in range(min(1 + RIVALS, len(c)))]) * asked
