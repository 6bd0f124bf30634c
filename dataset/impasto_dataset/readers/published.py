"""The logo paper's datasets as they are published: LLD's HDF5 files, and CIFAR-10."""

import io
import pickle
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
CIFAR_BATCH = re.compile(r"(.*/)?data_batch_[1-5](\.bin)?")
CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CIFAR_BYTES, MAX_BATCH_BYTES, BLOCK_BYTES = 3 * 32 * 32, 64 << 20, 16 << 20


def _as_file(planes: NDArray) -> bytes:
    """[channels, height, width] as a picture file, so that it takes the same path as any other."""
    pixels = planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)
    Image.fromarray(pixels.astype(np.uint8)).save(file := io.BytesIO(), "BMP" if len(planes) < 4 else "PNG")
    return file.getvalue()


def _labelled(source: Path, members: list[Member], labels: dict[str, list[Cell]]) -> tuple[list[Member], Table]:
    columns: dict[str, list[Cell]] = {"path": [member.name for member in members], **labels}
    return members, Table(source, columns, list(range(1, len(members) + 1)))


@contextmanager
def open_lld(path: Path) -> Iterator[tuple[list[Member], Table]]:
    """Every set of integers under `labels` is a column. Where labels run out, the pictures have none."""
    if not find_spec("h5py"):
        raise ImpastoError("Reading HDF5 needs h5py. Install Impasto with its extra `logos`.")
    import h5py

    if not h5py.is_hdf5(path):
        raise ImpastoError(f"{path} is not an HDF5 file. Download it again.")
    with h5py.File(path, "r") as file:
        arrays: dict[str, Any] = {}
        # This follows no links, and external storage is passed over, so the file cannot point to another.
        file.visititems(lambda name, each: arrays.update({name: each}) if isinstance(each, h5py.Dataset) else None)
        arrays = {name: each for name, each in arrays.items() if not each.external and not each.is_virtual}
        data, stamp = arrays.get("data"), (path.stat().st_size, path.stat().st_mtime_ns)
        if data is None or data.ndim != 4 or data.shape[1] not in (1, 3, 4) or not data.size:
            raise ImpastoError(f"{path} has no `data` of pictures x channels x height x width, as LLD's files do.")
        shapes, size = arrays["shapes"][:] if "shapes" in arrays else None, data.nbytes // len(data)
        block = max(1, BLOCK_BYTES // size)
        rows = lru_cache(1)(lambda start: data[start : start + block])

        def read(number: int) -> bytes:
            planes = rows(number - number % block)[number % block]
            return _as_file(planes if shapes is None else planes[tuple(map(slice, map(int, shapes[number])))])

        labels: dict[str, list[Cell]] = {}
        for name, each in sorted(arrays.items()):
            if name.startswith("labels/") and each.ndim == 1 and each.dtype.kind in "iu":
                short, long = (re.sub(r"[\W_]+", " ", part).lower() for part in (name.rpartition("/")[2], name[7:]))
                labels[long if short in labels else short] = [
                    *map(str, each[: len(data)]),
                    *[""] * (len(data) - len(each)),
                ]
        members = [Member(f"{number:07d}.png", size, stamp, partial(read, number)) for number in range(len(data))]
        yield _labelled(path, members, labels)


class _ArraysOnly(pickle.Unpickler):
    """CIFAR's batches hold NumPy arrays and plain values. Nothing else in a pickle is run."""

    def find_class(self, module: str, name: str) -> Any:
        known = {"_reconstruct": np.empty(0).__reduce__()[0], "ndarray": np.ndarray, "dtype": np.dtype}
        if module.partition(".")[0] != "numpy" or name not in known:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return known[name]


def read_cifar(source: Path, batches: list[Member]) -> tuple[list[Member], Table]:
    """The training batches of the Python or the binary version, with their classes."""
    members, classes = [], list[Cell]()
    for batch in sorted(batches, key=lambda member: member.name):
        try:
            if batch.size > MAX_BATCH_BYTES:
                raise ValueError("it is too large")
            if batch.name.endswith(".bin"):
                records = np.frombuffer(batch.read(), np.uint8).reshape(-1, 1 + CIFAR_BYTES)
                labels, data = records[:, 0], records[:, 1:]
            else:
                content = _ArraysOnly(io.BytesIO(batch.read()), encoding="latin1").load()
                labels, data = content["labels"], content["data"]
            for number, (label, planes) in enumerate(zip(labels, data.reshape(-1, 3, 32, 32), strict=True)):
                members.append(
                    Member(f"{batch.name}-{number:05d}.png", CIFAR_BYTES, batch.stamp, partial(_as_file, planes))
                )
                classes.append(CIFAR_CLASSES[label])
        except (pickle.UnpicklingError, ValueError, LookupError, TypeError, AttributeError, EOFError) as error:
            raise ImpastoError(f"{batch.name} in {source} is no CIFAR-10 batch: {error}. Download it again.") from None
    return _labelled(source, members, {"class": classes})
