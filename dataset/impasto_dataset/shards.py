"""Arrays that are stored as numbered .npy files, called shards, and are memory-mapped when read.

A crash or a bad copy leaves a file cut short or with stretches of zeros. NumPy refuses to map the first kind.
`ImageShards` and `EmbeddingShards` notice the second in the rows that are read, so opening them costs almost nothing.
"""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from impasto_core.errors import ImpastoError
from impasto_core.files import link_or_copy

T = TypeVar("T")

# A disk loses whole sectors, so a zeroed stretch covers at least one of any words that lie this far apart.
SECTOR_BYTES = 512
CHECKED_BYTES_AT_ONCE = 1 << 24


def chunks(things: list[T], size: int) -> list[list[T]]:
    """Cut a list into consecutive pieces of `size` elements. The last may be shorter."""
    return [things[start : start + size] for start in range(0, len(things), size)]


def pixel_digest(pixels: NDArray[np.uint8]) -> str:
    """Return the short hash by which a dataset identifies one picture's pixels."""
    return hashlib.sha256(pixels.data).hexdigest()[:16]


def write_shard(path: Path, rows: Iterable[NDArray]) -> None:
    """Write equally shaped rows to a shard one at a time, so that they need not all be in memory."""
    header = None
    count = 0
    with path.open("wb") as file:
        for row in rows:
            if header is None:
                header = npy.header_data_from_array_1_0(np.empty((0, *row.shape), row.dtype))
                npy.write_array_header_1_0(file, header)
            file.write(row.tobytes())
            count += 1
        if header is not None:
            # NumPy pads its header, so the row count can be corrected in place.
            _, *row_shape = header["shape"]
            file.seek(0)
            npy.write_array_header_1_0(file, {**header, "shape": (count, *row_shape)})


def shard_path(folder: Path, number: int) -> Path:
    """Return where a folder of shards keeps the one with this number."""
    return folder / f"{number:05d}.npy"


def link_shards(shards: list[Path], folder: Path) -> None:
    """Make `folder` a folder of these shards, without copying them where the file system can link."""
    folder.mkdir(parents=True)
    for number, shard in enumerate(shards):
        link_or_copy(shard, shard_path(folder, number))


class Shards:
    """The rows of a list of shards, or of a folder of shards, as one long array."""

    def __init__(self, source: Path | list[Path]) -> None:
        self._paths = sorted(source.glob("[0-9]" * 5 + ".npy")) if isinstance(source, Path) else source
        self._arrays = [np.load(path, mmap_mode="r") for path in self._paths]
        self._starts = np.cumsum([0, *map(len, self._arrays)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def take(self, rows: ArrayLike) -> NDArray:
        """Return a copy of some rows, in the order given."""
        wanted = np.asarray(rows, dtype=np.int64)
        shard_of_row = self._shard_of(wanted)
        first = self._arrays[0]
        result = np.empty((len(wanted), *first.shape[1:]), first.dtype)
        for shard in np.unique(shard_of_row):
            is_here = shard_of_row == shard
            result[is_here] = self._arrays[shard][wanted[is_here] - self._starts[shard]]
        self._check(wanted, result)
        return result

    def check_all(self) -> None:
        """Raise an ImpastoError if any row is damaged."""
        for array, start in zip(self._arrays, self._starts, strict=False):
            step = max(1, CHECKED_BYTES_AT_ONCE // array[0].nbytes)
            for first in range(0, len(array), step):
                block = np.asarray(array[first : first + step])
                self._check(start + first + np.arange(len(block)), block)

    def _check(self, rows: NDArray[np.int64], contents: NDArray) -> None:
        """Raise `_damaged` if the `contents` of these rows are not as written. Plain shards have no way to tell."""

    def _check_ends(self) -> None:
        """Check the last row of each shard, which is what an interrupted write loses."""
        if self._arrays:
            self.take(self._starts[1:] - 1)

    def _shard_of(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(self._starts, rows, side="right") - 1

    def _damaged(self, row: NDArray[np.int64]) -> ImpastoError:
        path = self._paths[int(self._shard_of(row))]
        return ImpastoError(f"The shard {path} is damaged: part of it is overwritten. Build its dataset again.")


class ImageShards(Shards):
    """Shards of pictures that notice zeroed stretches. `digests` has the `pixel_digest` of each row."""

    def __init__(self, source: Path | list[Path], digests: Sequence[str]) -> None:
        super().__init__(source)
        if len(self) != len(digests):
            raise ValueError("pictures are missing")
        self._digests = digests
        self._is_checked = np.zeros(len(digests), bool)
        self._check_ends()

    def _check(self, rows: NDArray[np.int64], contents: NDArray) -> None:
        if self._is_checked[rows].all():
            return
        # Hashing every picture would slow the first epoch, so only those with zeros at a probe are hashed.
        words = contents.reshape(len(rows), -1).view(np.uint64)
        probes = words[:, :: SECTOR_BYTES // words.itemsize]
        has_zeros = (probes == 0).any(axis=1) | (words[:, -1] == 0)
        for index in np.flatnonzero(has_zeros & ~self._is_checked[rows]):
            if pixel_digest(contents[index]) != self._digests[rows[index]]:
                raise self._damaged(rows[index])
        self._is_checked[rows] = True


class EmbeddingShards(Shards):
    """Shards of text embeddings that notice zeroed stretches, because no encoder gives zeros at a row's ends."""

    def __init__(self, source: Path | list[Path]) -> None:
        super().__init__(source)
        self._check_ends()

    def _check(self, rows: NDArray[np.int64], contents: NDArray) -> None:
        end = SECTOR_BYTES // 4 // contents.itemsize
        is_zeroed = ~contents[:, :end].any(axis=1) | ~contents[:, -end:].any(axis=1)
        if is_zeroed.any():
            raise self._damaged(rows[is_zeroed][0])
