"""CIFAR-10 as it is published, in its Python version or its binary version."""

import io
import pickle
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from impasto_core.errors import ImpastoError
from impasto_core.inputs.tables import Cell, Table
from impasto_dataset.readers.lld import as_picture_file, table_for
from impasto_dataset.readers.sources import Member

TRAINING_BATCH = re.compile(r"(.*/)?data_batch_[1-5](\.bin)?")
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
PICTURE_BYTES = 3 * 32 * 32
MAX_BATCH_BYTES = 64 << 20


class _ArraysOnlyUnpickler(pickle.Unpickler):
    """Loads NumPy arrays and plain values, which is all that a batch holds. Nothing else in a pickle is run."""

    def find_class(self, module: str, name: str) -> Any:
        reconstruct = np.empty(0).__reduce__()[0]
        allowed = {"_reconstruct": reconstruct, "ndarray": np.ndarray, "dtype": np.dtype}
        if module.partition(".")[0] != "numpy" or name not in allowed:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return allowed[name]


def read_cifar(source: Path, batches: list[Member]) -> tuple[list[Member], Table]:
    """Return the pictures in some batches, and a table of their classes."""
    pictures = []
    classes: list[Cell] = []
    for batch in sorted(batches, key=lambda member: member.name):
        try:
            labels, pixels = _read_batch(batch)
            for number, (label, planes) in enumerate(zip(labels, pixels, strict=True)):
                name = f"{batch.name}-{number:05d}.png"
                pictures.append(Member(name, PICTURE_BYTES, batch.stamp, partial(as_picture_file, planes)))
                classes.append(CLASSES[label])
        except (pickle.UnpicklingError, ValueError, LookupError, TypeError, AttributeError, EOFError) as error:
            raise ImpastoError(f"{batch.name} in {source} is no CIFAR-10 batch: {error}. Download it again.") from None
    return pictures, table_for(source, pictures, {"class": classes})


def _read_batch(batch: Member) -> tuple[list[int], NDArray[np.uint8]]:
    """Return a batch's class numbers and its pixels, [N, 3, 32, 32]."""
    if batch.size > MAX_BATCH_BYTES:
        raise ValueError("it is too large")
    if batch.name.endswith(".bin"):
        # Each record is one byte for the class, followed by the pixels.
        records = np.frombuffer(batch.read(), np.uint8).reshape(-1, 1 + PICTURE_BYTES)
        return records[:, 0].tolist(), records[:, 1:].reshape(-1, 3, 32, 32)
    content = _ArraysOnlyUnpickler(io.BytesIO(batch.read()), encoding="latin1").load()
    return content["labels"], content["data"].reshape(-1, 3, 32, 32)
