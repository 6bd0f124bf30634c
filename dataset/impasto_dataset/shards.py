"""Arrays stored as numbered .npy files that are memory-mapped when read."""

from collections.abc import Iterable
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

SHARD_BYTES = 1 << 28


def write_shards(folder: Path, rows: Iterable[NDArray]) -> None:
    """Store equally shaped rows, holding one shard in memory at a time."""
    folder.mkdir(parents=True)
    remaining = iter(rows)
    for number, first in zip(count(), remaining, strict=False):
        rest = islice(remaining, max(1, SHARD_BYTES // first.nbytes) - 1)
        np.save(folder / f"{number:05d}.npy", np.stack(list(chain([first], rest))))


class Shards:
    """The rows of a folder that `write_shards` wrote."""

    def __init__(self, folder: Path) -> None:
        self._arrays = [np.load(path, mmap_mode="r") for path in sorted(folder.glob("*.npy"))]

    def __len__(self) -> int:
        return sum(map(len, self._arrays))

    def take(self, rows: ArrayLike) -> NDArray:
        first = self._arrays[0]
        shard, within = np.divmod(np.asarray(rows, dtype=np.int64), len(first))
        result = np.empty((len(shard), *first.shape[1:]), first.dtype)
        for number in np.unique(shard):
            result[shard == number] = self._arrays[number][within[shard == number]]
        return result
