"""Hugging Face's image Parquet: pictures and labels in the rows of one or more files."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from impasto_core.errors import ImpastoError
from impasto_core.inputs.tables import Table, from_records
from impasto_dataset.readers.sources import Member, is_picture, normal_path

# huggan/wikiart's own names for a missing value.
NO_VALUE = ("Unknown Artist", "Unknown Genre")
# Rows are read one batch at a time, so their sizes are not known beforehand.
TYPICAL_BYTES = 1 << 20


def image_column(path: Path) -> str | None:
    try:
        schema = pq.read_schema(path)
    except pa.ArrowException as error:
        raise ImpastoError(f"{path} is not readable as Parquet: {error}") from None
    return next((f.name for f in schema if pa.types.is_struct(f.type) and "bytes" in f.type.names), None)


class _Reader:
    """Gives a file's pictures in rising order of row, without holding the file in memory."""

    def __init__(self, path: Path, column: str, count: int) -> None:
        self._rows, self._last = enumerate(self._stream(path, column)), count - 1

    @staticmethod
    def _stream(path: Path, column: str) -> Iterator[bytes | None]:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(16, columns=[f"{column}.bytes"]):
                yield from (cell and cell["bytes"] for cell in batch[column].to_pylist())

    def read(self, wanted: int) -> bytes:
        data = next((data for row, data in self._rows if row == wanted), None)
        if wanted == self._last:
            next(self._rows, None)
        if data is None:
            raise ValueError("the row holds no picture, or the file is damaged")
        return data


def read_hub_parquet(source: Path, paths: list[Path]) -> tuple[list[Member], Table]:
    """Each row as a picture file, and the other columns as its labels."""
    members, records = [], []
    for path in paths:
        column = image_column(path)
        with pq.ParquetFile(path) as file:
            others = [name for name in file.schema_arrow.names if name != column]
            rows = file.read([*others, f"{column}.path"]).to_pylist() if file.metadata.num_rows else []
            class_names = _class_names(path, file.schema_arrow)
        reader, stamp = _Reader(path, str(column), len(rows)), (path.stat().st_size, path.stat().st_mtime_ns)
        folder = path.with_suffix("").relative_to(source if source.is_dir() else source.parent).as_posix()
        for number, row in enumerate(rows):
            given = PurePosixPath(normal_path((row.pop(column, None) or {}).get("path") or "")).name
            name = f"{folder}/{number}/{given}" if is_picture(given) else f"{folder}-{number:06d}.jpg"
            members.append(Member(name, TYPICAL_BYTES, stamp, partial(reader.read, number)))
            records.append({key: _named(value, class_names.get(key)) for key, value in row.items()} | {"path": name})
    return members, from_records(source, enumerate(records, 1))


def _class_names(path: Path, schema: pa.Schema) -> dict[str, list[str]]:
    """Integer labels are named in dataset_infos.json, beside the files or above them, or in the file itself."""
    infos = [json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})]
    for folder in path.absolute().parents[:2]:
        if (card := folder / "dataset_infos.json").is_file():
            try:
                infos += json.loads(card.read_bytes()).values()
            except ValueError as error:
                raise ImpastoError(f"{card} is not valid JSON: {error}") from None
    features = [item for info in infos for item in info.get("features", {}).items()]
    return {name: feature["names"] for name, feature in features if "names" in feature}


def _named(value: Any, names: list[str] | None) -> Any:
    if names is None or not isinstance(value, int):
        return value
    return names[value] if 0 <= value < len(names) and names[value] not in NO_VALUE else None
