"""Parquet files whose rows hold pictures and their labels, as Hugging Face and img2dataset write them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from impasto_core.errors import ImpastoError
from impasto_core.inputs.tables import Table, from_records, parse_json
from impasto_dataset.readers.sources import Member, is_picture, normal_path
from impasto_dataset.readers.subfolders import split_in

# These are huggan/wikiart's own names for a missing value.
NO_VALUE = ("Unknown Artist", "Unknown Genre")
BINARY_PICTURE_COLUMNS = ("image", "jpg", "png", "webp")
# Rows are read one batch at a time, so their sizes are not known beforehand.
TYPICAL_BYTES = 1 << 20
ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class ParquetPictures:
    """Each row as a picture file, the other columns as a `table` keyed by `path`, and the split of each picture."""

    pictures: list[Member]
    table: Table
    splits: dict[str, str]


def picture_column(path: Path) -> pa.Field | None:
    """Return a Parquet file's first column of pictures, or None if it has none."""
    try:
        schema = pq.read_schema(path)
    except pa.ArrowException as error:
        raise ImpastoError(f"{path} is not readable as Parquet: {error}") from None
    for column in schema:
        if pa.types.is_struct(column.type) and "bytes" in column.type.names:
            return column
        if pa.types.is_binary(column.type) and column.name in BINARY_PICTURE_COLUMNS:
            return column
    return None


def read_parquet_pictures(source: Path, paths: list[Path]) -> ParquetPictures:
    """Read the files at `paths`, which lie in `source` or are it. A file's name or folder may give its split."""
    pictures = []
    records = []
    splits = {}
    for path in paths:
        stem = path.with_suffix("").relative_to(source if source.is_dir() else source.parent)
        split = next(filter(None, map(split_in, reversed(stem.parts))), None)
        for picture, record in _read_file(path, stem.as_posix()):
            pictures.append(picture)
            records.append(record)
            if split:
                splits[picture.name] = split
    return ParquetPictures(pictures, from_records(source, enumerate(records, 1)), splits)


def _read_file(path: Path, stem: str) -> Iterator[tuple[Member, dict[str, Any]]]:
    column = picture_column(path)
    assert column is not None
    with pq.ParquetFile(path) as file:
        wanted = [other.name for other in file.schema_arrow if other.name != column.name and not _holds_bytes(other)]
        if pa.types.is_struct(column.type) and "path" in column.type.names:
            wanted.append(f"{column.name}.path")
        rows = file.read(wanted).to_pylist() if file.metadata.num_rows else []
        class_names = _class_names(path, file.schema_arrow)

    reader = _PictureReader(path, column, len(rows))
    status = path.stat()
    for number, row in enumerate(rows):
        picture_cell = row.pop(column.name, None) or {}
        own_name = PurePosixPath(normal_path(picture_cell.get("path") or "")).name
        name = f"{stem}/{number}/{own_name}" if is_picture(own_name) else f"{stem}-{number:06d}.jpg"
        picture = Member(name, TYPICAL_BYTES, (status.st_size, status.st_mtime_ns), partial(reader.read, number))
        record = {heading: _named(value, class_names.get(heading)) for heading, value in row.items()}
        yield picture, record | {"path": name}


def _holds_bytes(column: pa.Field) -> bool:
    """Tell whether a column holds files, such as masks, which are no labels and would fill the memory."""
    return pa.types.is_binary(column.type) or (pa.types.is_struct(column.type) and "bytes" in column.type.names)


class _PictureReader:
    """Gives a file's pictures, which must be asked for in rising order of row, without holding it in memory."""

    def __init__(self, path: Path, column: pa.Field, count: int) -> None:
        self._rows = enumerate(self._stream(path, column))
        self._last_row = count - 1

    @staticmethod
    def _stream(path: Path, column: pa.Field) -> Iterator[bytes | None]:
        wanted = f"{column.name}.bytes" if pa.types.is_struct(column.type) else column.name
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(ROWS_AT_ONCE, columns=[wanted]):
                for cell in batch[column.name].to_pylist():
                    yield cell["bytes"] if isinstance(cell, dict) else cell

    def read(self, wanted: int) -> bytes:
        """Return the bytes of the picture in one row."""
        data = next((data for row, data in self._rows if row == wanted), None)
        if wanted == self._last_row:
            # Running the stream to its end closes the file.
            next(self._rows, None)
        if data is None:
            raise ValueError("the row holds no picture, or the file is damaged")
        return data


def _class_names(path: Path, schema: pa.Schema) -> dict[str, list[str]]:
    """Return the names of each column's integer labels, from the file itself or a dataset_infos.json near it."""
    metadata = schema.metadata or {}
    infos = [json.loads(metadata.get(b"huggingface", "{}")).get("info", {})]
    for folder in path.absolute().parents[:2]:
        card = folder / "dataset_infos.json"
        if card.is_file():
            infos.extend(parse_json(card, card.read_bytes()).values())

    names = {}
    for info in infos:
        for heading, feature in info.get("features", {}).items():
            # A column with several labels in a row wraps their description in a list, or in a `feature`.
            label = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if "names" in label:
                names[heading] = label["names"]
    return names


def _named(value: Any, names: list[str] | None) -> Any:
    """Replace an integer label, or each in a list, by its name. One without a name is missing."""
    if names is not None and isinstance(value, list):
        return [_named(part, names) for part in value]
    if names is None or not isinstance(value, int):
        return value
    if 0 <= value < len(names) and names[value] not in NO_VALUE:
        return names[value]
    return None
