"""Reading a table as people save it: CSV with any common separator, JSON, JSON Lines or Parquet."""

import csv
import io
import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from bs4.dammit import UnicodeDammit

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import name_key

MAX_TABLE_BYTES = 1 << 30
HEADER_SEARCH_LINES = 50
SEPARATORS = ",;\t|"

Cell = str | list[str]


@dataclass(frozen=True)
class Table:
    """Columns of text by the `name_key` of their headings. An empty cell is ''; 'NA' is a word."""

    path: Path
    columns: dict[str, list[Cell]]
    lines: list[int]

    def strings(self, name: str) -> list[str]:
        return [cell if isinstance(cell, str) else ", ".join(cell) for cell in self.columns[name]]

    def require(self, *names: str) -> None:
        if absent := [name for name in names if name not in self.columns]:
            raise ImpastoError(f"{self.path} has no column '{absent[0]}'. It has: {', '.join(self.columns)}.")


def read_table(path: Path, key_columns: Collection[str]) -> Table:
    """Read a table that has at least one of `key_columns`, which is how its header is found."""
    if not path.is_file():
        raise ImpastoError(f"There is no table at {path}. Check the path.")
    return parse_table(path, path.stat().st_size, path.read_bytes, key_columns)


def parse_table(path: Path, size: int, read: Callable[[], bytes], key_columns: Collection[str]) -> Table:
    """As `read_table`, for a file that may lie in an archive."""
    if size > MAX_TABLE_BYTES:
        raise ImpastoError(f"{path} is larger than the limit for a table, {MAX_TABLE_BYTES >> 30} GiB.")
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ImpastoError(f"{path} is a spreadsheet. Save it as CSV first.")
    if suffix == ".parquet":
        table = from_records(path, enumerate(_parquet_records(path, read()), 1))
    else:
        text = UnicodeDammit(read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
        if suffix == ".json":
            table = from_records(path, enumerate(_json_document(path, text), 1))
        elif suffix in (".jsonl", ".ndjson"):
            table = from_records(path, _json_records(path, text))
        else:
            table = _from_csv(path, text, key_columns)
    if not any(name in table.columns for name in key_columns):
        raise ImpastoError(f"{path} has no column that names the pictures. Add one of: {', '.join(key_columns)}.")
    return table


def _parquet_records(path: Path, data: bytes) -> list[dict[str, Any]]:
    try:
        return pq.read_table(pa.BufferReader(data)).to_pylist()
    except pa.ArrowException as error:
        raise ImpastoError(f"{path} is not readable as Parquet: {error}") from None


def _json_document(path: Path, text: str) -> list[dict[str, Any]]:
    """A list of objects, the art paper's enhanced_annotations.json, or StyleGAN2-ADA's dataset.json."""
    try:
        document = json.loads(text)
        if "labels" not in document:
            return [{**record} for record in (document["entries"] if isinstance(document, dict) else document)]
        return [
            {"path": name, "shares" if isinstance(label, list) else "class": label}
            for name, label in document["labels"] or [("", None)]
        ]
    except (ValueError, TypeError, KeyError) as error:
        raise ImpastoError(
            f"{path} must hold a list of objects, or `entries` or `labels` as docs/dataset.md describes: {error}"
        ) from None


def _json_records(path: Path, text: str) -> Iterable[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                yield number, {**json.loads(line)}
            except (ValueError, TypeError):
                raise ImpastoError(f"{path}, line {number}: each line must be one JSON object.") from None


def from_records(path: Path, records: Iterable[tuple[int, dict[str, Any]]]) -> Table:
    def cell(value: object) -> Cell:
        if isinstance(value, dict):
            return [f"{name}:{weight}" for name, weight in value.items() if weight is not None]
        if isinstance(value, list):
            return [str(part).strip() for part in value if part is not None]
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return "" if value is None or value != value else str(value).strip()

    rows = {line: {name_key(name): cell(value) for name, value in record.items()} for line, record in records}
    names = dict.fromkeys(name for row in rows.values() for name in row)
    return Table(path, {name: [row.get(name, "") for row in rows.values()] for name in names}, list(rows))


def _find_header(text: str, key_columns: Collection[str]) -> tuple[int, str] | None:
    """The line and separator that give a key column and the most headings; a title can look like a key."""
    found = []
    for number, line in enumerate(islice(io.StringIO(text, newline=None), HEADER_SEARCH_LINES)):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True), [])
            headings = [name_key(cell) for cell in cells if cell.strip()]
            if any(heading in key_columns for heading in headings):
                found.append((min(len(headings), 2), -number, len(headings), separator))
    best = max(found, key=lambda candidate: candidate[:3], default=None)
    return None if best is None else (-best[1], best[3])


def _from_csv(path: Path, text: str, key_columns: Collection[str]) -> Table:
    header = _find_header(text, key_columns)
    if header is None:
        return Table(path, {}, [])
    skipped, separator = header
    source = islice(io.StringIO(text, newline=None), skipped, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    headings = [name_key(cell) for cell in next(reader)]
    if repeated := [name for name in headings if name and headings.count(name) > 1]:
        raise ImpastoError(f"{path} has two columns called '{repeated[0]}'. Rename one.")
    width = max(index for index, name in enumerate(headings) if name) + 1
    rows, lines = [], []
    line = skipped + reader.line_num + 1
    try:
        for row in reader:
            start, line = line, skipped + reader.line_num + 1
            cells = [cell.strip() for cell in row]
            if line - start > 1 and (len(cells) < width or _swallowed_rows(row, separator, width)):
                raise ImpastoError(f"{path}, line {start}: a quote opens and swallows the next lines. Close it.")
            if any(cells[width:]):
                raise ImpastoError(
                    f"{path}, line {start}: more cells than the header has. "
                    f"Put double quotes around text that holds {separator!r}."
                )
            is_header = any(cells) and name_key(cells[0]) == headings[0] and [*map(name_key, cells)] == headings
            if any(cells) and not is_header:
                rows.append(cells + [""] * (width - len(cells)))
                lines.append(start)
    except csv.Error as error:
        raise ImpastoError(f"{path}, line {line}: {error}. Is a quote left open?") from None
    return Table(path, {name: [row[i] for row in rows] for i, name in enumerate(headings) if name}, lines)


def _swallowed_rows(row: list[str], separator: str, width: int) -> bool:
    """Whether every later line of some cell has the separators of a whole row."""
    later_lines = (cell.strip().split("\n")[1:] for cell in row)
    return any(lines and all(line.count(separator) >= width - 1 for line in lines) for lines in later_lines)
