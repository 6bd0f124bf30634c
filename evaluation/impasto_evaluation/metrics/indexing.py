"""Pictures addressed by number, and the splitting of those numbers into batches and groups."""

from collections.abc import Callable

import numpy as np

from impasto_dataset.conditions import Indices
from impasto_dataset.images import Pixels

# Returns the pictures [N, H, W, 3] that have the given numbers. It may read them or generate them.
PictureSource = Callable[[Indices], Pixels]


def in_batches(indices: Indices, size: int) -> list[Indices]:
    """Split `indices` into consecutive batches of `size`. The last batch may be smaller."""
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def random_subset(total: int, count: int, rng: np.random.Generator) -> Indices:
    """Return at most `count` distinct numbers below `total`, in ascending order."""
    return np.sort(rng.permutation(total)[:count])


def group_by_label(labels: Indices) -> dict[int, Indices]:
    """Return, for each distinct label, the positions in `labels` that have it. One sort finds all the groups."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    groups = np.split(order, starts)[1:]
    return dict(zip(distinct.tolist(), groups, strict=True))
