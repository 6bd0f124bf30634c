"""Arrays stored as numbered .npy files that are memory-mapped when read."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from impasto_core.files import link_or_copy

T = TypeVar("T")


def chunks(things: list[T], size: int) -> list[list[T]]:
    return [things[start : start + size] for start in range(0, len(things), size)]


def write_shard(path: Path, rows: Iterable[NDArray]) -> None:
    """Stream equally shaped rows to a file. NumPy pads its header so that the row count can change in place."""
    with path.open("wb") as file:
        header, count = None, 0
        for count, row in enumerate(rows, 1):
            if count == 1:
                header = npy.header_data_from_array_1_0(np.empty((0, *row.shape), row.dtype))
                npy.write_array_header_1_0(file, header)
            file.write(row.tobytes())
        if header:
            file.seek(0)
            npy.write_array_header_1_0(file, {**header, "shape": (count, *header["shape"][1:])})


def link_shards(shards: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    for number, shard in enumerate(shards):
        link_or_copy(shard, folder / f"{number:05d}.npy")


class Shards:
    """The rows of some shards, or of a folder that `link_shards` filled."""

    def __init__(self, source: Path | list[Path]) -> None:
        paths = sorted(source.glob("[0-9]" * 5 + ".npy")) if isinstance(source, Path) else source
        self._arrays = [np.load(path, mmap_mode="r") for path in paths]
        self._starts = np.cumsum([0, *map(len, self._arrays)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def take(self, rows: ArrayLike) -> NDArray:
        wanted, first = np.asarray(rows, dtype=np.int64), self._arrays[0]
        shard = np.searchsorted(self._starts, wanted, side="right") - 1
        result = np.empty((len(wanted), *first.shape[1:]), first.dtype)
        for number in np.unique(shard):
            result[shard == number] = self._arrays[number][wanted[shard == number] - self._starts[number]]
        return result
