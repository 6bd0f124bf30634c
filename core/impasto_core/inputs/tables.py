"""Reading a table as people save it: CSV with any common separator, a workbook, JSON, JSON Lines or Parquet."""

import io
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from bs4.dammit import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from impasto_core.errors import ImpastoError
from impasto_core.inputs.grids import Grid, HeaderHints, Row, grid_from_rows, grid_from_text
from impasto_core.inputs.names import name_key

MAX_TABLE_BYTES = 1 << 30
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", *JSON_LINES_SUFFIXES, *WORKBOOK_SUFFIXES)

Cell = str | list[str]
Record = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    """Columns of text, by the `name_key` of their headings. An empty cell is '', and 'NA' is a word like any other.

    `lines` has the line of each row, for messages. `headings` has the headings as they were written; a column without
    one is called `column 1`, `column 2` and so on. `sheet` names the sheet of a workbook. `may_have_decimal_commas`
    marks text that is separated by semicolons, as it is wherever the comma is the decimal mark.
    """

    path: Path
    columns: dict[str, list[Cell]]
    lines: list[int]
    headings: dict[str, str] = field(default_factory=dict)
    sheet: str | None = None
    may_have_decimal_commas: bool = False

    def heading(self, name: str) -> str:
        """Return a column's heading as it was written."""
        return self.headings.get(name, name)

    def strings(self, name: str) -> list[str]:
        """Return a column with each cell as one string."""
        return [cell if isinstance(cell, str) else ", ".join(cell) for cell in self.columns[name]]

    def require(self, *names: str) -> None:
        """Raise an ImpastoError unless the table has all of these columns."""
        for name in names:
            if name not in self.columns:
                raise ImpastoError(f"{self.path} has no column '{name}'. It has: {', '.join(self.columns)}.")


def read_table(path: Path, key_columns: Collection[str]) -> Table:
    """Read a table that has at least one of `key_columns`, which is how its header and its sheet are found."""
    if not path.is_file():
        raise ImpastoError(f"There is no table at {path}. Check the path.")
    check_table_size(path, path.stat().st_size)
    tables = parse_tables(path, path.read_bytes(), HeaderHints(key_columns))
    tables = [table for table in tables if any(name in table.columns for name in key_columns)]
    if not tables:
        raise ImpastoError(f"{path} has no column that names the pictures. Add one of: {', '.join(key_columns)}.")
    if len(tables) > 1:
        raise ImpastoError(f"{path} has the sheets '{tables[0].sheet}' and '{tables[1].sheet}'. Save one on its own.")
    return tables[0]


def check_table_size(path: Path, size: int) -> None:
    """Raise an ImpastoError if a table of `size` bytes is too large to be read."""
    if size > MAX_TABLE_BYTES:
        raise ImpastoError(f"{path} is larger than the limit for a table, {MAX_TABLE_BYTES >> 30} GiB.")


def parse_tables(path: Path, data: bytes, hints: HeaderHints) -> list[Table]:
    """Return the tables in a file's bytes, whose format the suffix of `path` gives. Only a workbook has several."""
    suffix = path.suffix.lower()
    if suffix == ".numbers":
        raise ImpastoError(f"{path} is in the format of Apple's Numbers. Export it as CSV or for Excel first.")
    if suffix in WORKBOOK_SUFFIXES:
        return _workbook_tables(path, data, hints)
    if suffix == ".parquet":
        return [from_records(path, enumerate(_parquet_records(path, data), 1))]
    if suffix == ".json":
        return [from_json(path, parse_json(path, data))]
    if suffix in JSON_LINES_SUFFIXES:
        return [from_records(path, _json_lines(path, decode_text(data)))]
    grid = grid_from_text(path, decode_text(data), hints)
    return [_from_grid(path, grid, hints)] if grid else []


def decode_text(data: bytes) -> str:
    """Return the text of a file in UTF-8, in UTF-16 with a byte order mark, or in Windows-1252."""
    if not data:
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def parse_json(path: Path, data: bytes) -> Any:
    """Return the document in a JSON file."""
    try:
        return json.loads(decode_text(data))
    except (ValueError, RecursionError) as error:
        raise ImpastoError(f"{path} is not valid JSON: {error}.") from None


def from_json(path: Path, document: Any) -> Table:
    """Return the table in a list of objects, which may lie under the key `entries`."""
    records = document.get("entries") if isinstance(document, dict) else document
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ImpastoError(f"{path} must hold a list of objects, or one of the layouts in docs/dataset.md.")
    return from_records(path, enumerate(records, 1))


def from_records(path: Path, records: Iterable[tuple[int, Record]]) -> Table:
    """Return the table that has a row for each pair of a line number and a mapping from headings to values."""
    headings: dict[str, str] = {}
    rows = {}
    for line, record in records:
        row = {}
        for heading, value in record.items():
            name = name_key(heading)
            if name in row:
                raise ImpastoError(f"{path}, line {line}: two columns are called '{name}'. Rename one.")
            headings.setdefault(name, heading)
            row[name] = _cell(value)
        rows[line] = row
    columns = {name: [row.get(name, "") for row in rows.values()] for name in headings}
    return Table(path, columns, list(rows), headings)


def _cell(value: object) -> Cell:
    if isinstance(value, dict):
        return [f"{name}:{weight}" for name, weight in value.items() if weight is not None]
    if isinstance(value, list):
        return [str(part).strip() for part in value if part is not None]
    return _text(value)


def _text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    # Spreadsheets and pandas store whole numbers as floats.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _parquet_records(path: Path, data: bytes) -> list[Record]:
    try:
        return pq.read_table(pa.BufferReader(data)).to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise ImpastoError(f"{path} is not readable as Parquet: {error}") from None


def _json_lines(path: Path, text: str) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise ImpastoError(f"{path}, line {number}: each line must be one JSON object.")
        yield number, record


def _workbook_tables(path: Path, data: bytes, hints: HeaderHints) -> list[Table]:
    """Return the table of each visible sheet that has one."""
    # The library cannot tell which cells of an OpenDocument sheet are merged.
    has_merges = path.suffix.lower() != ".ods"
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            sheet.name: _sheet_rows(workbook, sheet.name, has_merges)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, OSError) as error:
        raise ImpastoError(
            f"{path} is not readable as a workbook: {error}. Save it again, without a password."
        ) from None

    grids = {name: grid_from_rows(rows, hints) for name, rows in sheets.items()}
    return [replace(_from_grid(path, grid, hints), sheet=name) for name, grid in grids.items() if grid]


def _sheet_rows(workbook: CalamineWorkbook, name: str, has_merges: bool) -> list[Row]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    if not has_merges:
        return rows
    # A cell that is merged down several rows, such as a painter beside her works, holds for all of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _from_grid(path: Path, grid: Grid, hints: HeaderHints) -> Table:
    columns: dict[str, list[Cell]] = {}
    headings = {}
    for index, heading in enumerate(grid.headings):
        cells: list[Cell] = [row[index] for row in grid.rows]
        if not heading:
            # A reader that goes by headings has no use for this column. One that goes by the data may find its key.
            if hints.is_data is None or not any(cells):
                continue
            heading = f"column {index + 1}"
        name = name_key(heading)
        if name in columns:
            raise ImpastoError(f"{path} has two columns called '{name}'. Rename one.")
        columns[name] = cells
        headings[name] = " ".join(heading.split())
    return Table(path, columns, grid.lines, headings, may_have_decimal_commas=grid.separator == ";")
