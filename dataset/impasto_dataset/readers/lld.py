"""The Large Logo Dataset (Sage et al. 2018) as it is published: HDF5 files of pixels, with clusters as labels."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_core.inputs.tables import Cell, Table
from impasto_dataset.readers.sources import Member

HDF5_SUFFIXES = (".hdf5", ".h5")
BLOCK_BYTES = 16 << 20


def as_picture_file(planes: NDArray) -> bytes:
    """Encode pixels, [channels, height, width], as a picture file, so that they take the same path as any other."""
    pixels = planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)
    has_alpha = len(planes) == 4
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG" if has_alpha else "BMP")
    return file.getvalue()


def table_for(source: Path, pictures: list[Member], labels: dict[str, list[Cell]]) -> Table:
    """Return a table that has a row for each picture, with its name in the column `path`."""
    paths: list[Cell] = [picture.name for picture in pictures]
    return Table(source, {"path": paths, **labels}, lines=list(range(1, len(pictures) + 1)))


@contextmanager
def open_lld(path: Path) -> Iterator[tuple[list[Member], Table]]:
    """Yield the pictures of an LLD file, and a table with a column for each set of integers under `labels`."""
    if not find_spec("h5py"):
        raise ImpastoError("Reading HDF5 needs h5py. Install Impasto with its extra `logos`.")
    import h5py

    if not h5py.is_hdf5(path):
        raise ImpastoError(f"{path} is not an HDF5 file. Download it again.")
    arrays: dict[str, Any] = {}

    def collect(name: str, node: Any) -> None:
        # `visititems` follows no links, and external storage is passed over, so the file cannot point to another.
        if isinstance(node, h5py.Dataset) and not node.external and not node.is_virtual:
            arrays[name] = node

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        pictures = _pictures(path, arrays)
        yield pictures, table_for(path, pictures, _labels(arrays, len(pictures)))


def _pictures(path: Path, arrays: dict[str, Any]) -> list[Member]:
    data = arrays.get("data")
    if data is None or data.ndim != 4 or data.shape[1] not in (1, 3, 4) or not data.size:
        raise ImpastoError(f"{path} has no `data` of pictures x channels x height x width, as LLD's files do.")
    # LLD-logo pads its pictures to one size, and keeps their true sizes in `shapes`.
    shapes = arrays["shapes"][:] if "shapes" in arrays else None
    picture_bytes = data.nbytes // len(data)
    block_length = max(1, BLOCK_BYTES // picture_bytes)

    @lru_cache(maxsize=1)
    def read_block(block: int) -> NDArray:
        return data[block * block_length : (block + 1) * block_length]

    def read(number: int) -> bytes:
        block, offset = divmod(number, block_length)
        planes = read_block(block)[offset]
        if shapes is not None:
            channels, height, width = map(int, shapes[number])
            planes = planes[:channels, :height, :width]
        return as_picture_file(planes)

    status = path.stat()
    stamp = (status.st_size, status.st_mtime_ns)
    return [Member(f"{number:07d}.png", picture_bytes, stamp, partial(read, number)) for number in range(len(data))]


def _labels(arrays: dict[str, Any], count: int) -> dict[str, list[Cell]]:
    """Return each set of labels under the last part of its path, or its whole path if that is taken."""
    labels: dict[str, list[Cell]] = {}
    for path, array in sorted(arrays.items()):
        if not path.startswith("labels/") or array.ndim != 1 or array.dtype.kind not in "iu":
            continue
        heading = _words(path.rpartition("/")[2])
        if heading in labels:
            heading = _words(path.removeprefix("labels/"))
        cells: list[Cell] = [str(label) for label in array[:count]]
        # Where a set of labels runs out, the remaining pictures have none.
        cells.extend([""] * (count - len(cells)))
        labels[heading] = cells
    return labels


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).lower()
