"""Finding the header and the rows in a grid of cells: delimited text, or a sheet of a workbook.

People put titles and notes above a header, leave rows empty, and repeat the header where they joined two files.
"""

import csv
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import name_key
from impasto_core.inputs.numbers import is_number

HEADER_SEARCH_LINES = 50
MAX_SEARCHED_LINE_LENGTH = 20_000
SEPARATORS = ",;\t|"

Row = list[str]


@dataclass(frozen=True)
class HeaderHints:
    """What the reader of a table knows about it beforehand.

    `headings` are the `name_key`s of headings that it may have. `is_data` recognises a cell that can only be data,
    such as a picture's name. With it, the header may have any headings or be absent. Without it, the header must have
    one of `headings`.
    """

    headings: Collection[str]
    is_data: Callable[[str], bool] | None = None


@dataclass(frozen=True)
class Grid:
    """Rows of equal length, with the line on which each starts. A column without a heading has an empty one."""

    headings: Row
    rows: list[Row]
    lines: list[int]
    separator: str | None = None


@dataclass(frozen=True)
class _Start:
    """The row at which a table starts: its header, or else its first row of data. A higher `merit` is more likely."""

    index: int
    is_header: bool
    merit: tuple[int, ...]


def grid_from_rows(rows: Sequence[Row], hints: HeaderHints) -> Grid | None:
    """Return the table among the rows of a sheet, or None if there is none."""
    start = _find_start(rows[:HEADER_SEARCH_LINES], hints)
    if start is None:
        return None
    numbered = list(enumerate(rows, 1))[start.index :]
    if not start.is_header:
        return _grid([], numbered)
    return _grid(rows[start.index], numbered[1:])


def grid_from_text(path: Path, text: str, hints: HeaderHints) -> Grid | None:
    """Return the table in CSV text, whichever common separator it has, or None if there is none."""
    lines = [line[:MAX_SEARCHED_LINE_LENGTH] for line in islice(io.StringIO(text, newline=None), HEADER_SEARCH_LINES)]
    starts = {}
    for separator in SEPARATORS:
        # Each line is parsed alone, so that a stray quote in a title cannot swallow the header.
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        if start := _find_start([[cell.strip() for cell in row] for row in rows], hints):
            starts[separator] = start
    if not starts:
        return None
    separator = max(starts, key=lambda separator: starts[separator].merit)
    start = starts[separator]

    records = _csv_records(path, text, separator, start)
    headings = next(records)[1] if start.is_header else []
    return _grid(headings, records, separator)


def _find_start(rows: Sequence[Row], hints: HeaderHints) -> _Start | None:
    """Choose the header among the rows above the data."""
    data = _data_rows(rows, hints)
    above_data = range(data[0] if data else len(rows))
    candidates = [index for index in above_data if any(rows[index])]
    if hints.is_data is None:
        candidates = [index for index in candidates if _known_headings(rows[index], hints)]

    # Of equally likely rows, `max` takes the first.
    index = max(candidates, key=lambda index: _header_merit(rows[index], hints), default=None)
    is_title = index is not None and _width(rows[index]) == 1 and not _known_headings(rows[index], hints)
    is_header = index is not None and not (is_title and data)
    if not is_header:
        index = data[0] if data else None
    if index is None:
        return None

    row = rows[index]
    known = _known_headings(row, hints) if is_header else 0
    equally_long = sum(len(later) == len(row) for later in rows[index:])
    return _Start(index, is_header, merit=(min(_width(row), 2), known, len(data), equally_long, len(row)))


def _data_rows(rows: Sequence[Row], hints: HeaderHints) -> list[int]:
    """Return the indices of the rows that can only be data."""
    if hints.is_data is None:
        return []
    # A title may hold a count, and a picture may be called image.png. Neither outweighs several expected headings.
    certain_header = next((index for index, row in enumerate(rows) if _known_headings(row, hints) > 1), -1)
    return [index for index in range(certain_header + 1, len(rows)) if any(map(hints.is_data, rows[index]))]


def _header_merit(row: Row, hints: HeaderHints) -> tuple[int, ...]:
    """A title fills one cell, or has a date or a count in it. A header fills several, and has expected headings."""
    filled = [cell for cell in row if cell]
    return min(len(filled), 2), _known_headings(row, hints), _width(row), not any(map(is_number, filled))


def _known_headings(row: Row, hints: HeaderHints) -> int:
    return sum(name_key(cell) in hints.headings for cell in row)


def _width(row: Row) -> int:
    """Return the number of cells up to the last one that is filled."""
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _csv_records(path: Path, text: str, separator: str, start: _Start) -> Iterator[tuple[int, Row]]:
    """Yield each record from `start` on, with its first line. Refuse one that a missing or stray quote has broken."""
    source = islice(io.StringIO(text, newline=None), start.index, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    width = None
    line = start.index + 1
    try:
        for record in reader:
            next_line = start.index + reader.line_num + 1
            cells = [cell.strip() for cell in record]
            if width is None:
                width = _width(cells) if start.is_header else len(cells)
            elif next_line - line > 1 and (len(cells) < width or _has_swallowed_rows(cells, separator, width)):
                raise ImpastoError(f"{path}, line {line}: a quote opens and swallows the next lines. Close it.")
            elif any(cells[width:]):
                raise ImpastoError(
                    f"{path}, line {line}: more cells than the {'header' if start.is_header else 'first row'} has. "
                    f"Put double quotes around text that holds {separator!r}."
                )
            yield line, cells
            line = next_line
    except csv.Error as error:
        raise ImpastoError(f"{path}, line {line}: {error}. Is a quote left open?") from None


def _has_swallowed_rows(cells: Row, separator: str, width: int) -> bool:
    """Tell whether every later line of some cell has the separators of a whole row."""
    for cell in cells:
        _, *later_lines = cell.split("\n")
        if later_lines and all(line.count(separator) >= width - 1 for line in later_lines):
            return True
    return False


def _grid(headings: Row, records: Iterable[tuple[int, Row]], separator: str | None = None) -> Grid:
    """Collect the records that are neither empty nor the header again, and pad them to one length."""
    heading_keys = [name_key(heading) for heading in headings]
    rows = []
    lines = []
    for line, cells in records:
        if not any(cells):
            continue
        if headings and name_key(cells[0]) == heading_keys[0] and list(map(name_key, cells)) == heading_keys:
            continue
        rows.append(cells)
        lines.append(line)

    width = max(map(len, [headings, *rows]))
    for cells in (headings, *rows):
        if len(cells) < width:
            cells.extend([""] * (width - len(cells)))
    return Grid(headings, rows, lines, separator)
