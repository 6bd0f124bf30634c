"""Choosing a table's key: the column whose cells name the pictures.

The cells decide, not the heading. Numbers are the danger, because a column of row numbers "names" the pictures 1.png,
2.png and so on just as well as the true key does, and gives each another's labels.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

from impasto_core.errors import ImpastoError
from impasto_core.inputs.numbers import is_number
from impasto_core.inputs.tables import Table
from impasto_dataset.labels.index import URL, PictureIndex
from impasto_dataset.readers.sources import is_picture

# A column with one of these headings says that it names files. It wins over others that name pictures too.
FILE_HEADINGS = ("painting", "path", "file", "filename", "file name", "file path", "image")
KEY_HEADINGS = (*FILE_HEADINGS, "id", "name")
UNNAMED_HEADING = re.compile(r"(column|unnamed:) \d+")
MIN_MATCHED_SHARE = 0.05


@dataclass(frozen=True)
class _Candidate:
    """A column as a possible key. `found` has the pictures of each of its distinct cells that names any."""

    column: str
    cells: list[str]
    found: dict[str, tuple[str, ...]]
    picture_count: int

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.found))

    @property
    def is_row_number(self) -> bool:
        """Whether this is an index such as pandas writes: it has no heading, and counts the rows."""
        counts = [[str(row + first) for row in range(len(self.cells))] for first in (0, 1)]
        return bool(UNNAMED_HEADING.fullmatch(self.column)) and self.cells in counts

    def agrees_with(self, other: "_Candidate") -> bool:
        """Tell whether there are rows in which both columns name a picture, and it is the same in all of them."""
        pairs = [
            (self.found[ours], other.found[theirs])
            for ours, theirs in zip(self.cells, other.cells, strict=True)
            if ours in self.found and theirs in other.found
        ]
        return bool(pairs) and all(not set(ours).isdisjoint(theirs) for ours, theirs in pairs)

    def merit(self) -> tuple[int, int, int, str]:
        """Rank columns that agree. Their order in the table plays no part."""
        unambiguous = sum(len(pictures) == 1 for pictures in self.found.values())
        heading_rank = KEY_HEADINGS.index(self.column) if self.column in KEY_HEADINGS else len(KEY_HEADINGS)
        return unambiguous, self.picture_count, -heading_rank, self.column


def is_enough(matched_pictures: int, names: Collection[str], index: PictureIndex) -> bool:
    """Tell whether a join is more than chance. A table may describe a few of many pictures, or the reverse."""
    return matched_pictures > MIN_MATCHED_SHARE * min(len(index.paths), len(set(names)))


def choose_key(table: Table, index: PictureIndex, label_columns: Collection[str]) -> str | None:
    """Return the column that names the pictures, or None if none does. Stop if two readings are plausible."""
    columns = [column for column in table.columns if column not in label_columns or column in KEY_HEADINGS]
    candidates = [_candidate(table, column, index) for column in columns]
    candidates = [candidate for candidate in candidates if is_enough(candidate.picture_count, candidate.cells, index)]
    if not candidates:
        return None

    best = max(candidates, key=lambda candidate: candidate.picture_count)
    plausible = [
        candidate
        for candidate in candidates
        if 2 * candidate.picture_count >= best.picture_count or candidate.column in FILE_HEADINGS
    ]
    # Each of these narrows the choice, for as long as the remaining columns disagree.
    plausible = [candidate for candidate in plausible if not candidate.is_numeric] or plausible
    if _disagreement(plausible):
        plausible = [candidate for candidate in plausible if candidate.column in FILE_HEADINGS] or plausible
    if _disagreement(plausible):
        plausible = [candidate for candidate in plausible if not candidate.is_row_number] or plausible
    if pair := _disagreement(plausible):
        raise _two_keys(table, *pair)

    chosen = max(plausible, key=_Candidate.merit)
    if 2 * chosen.picture_count < best.picture_count:
        raise _two_keys(table, chosen, best)
    if chosen.is_numeric:
        for column in columns:
            if _holds_file_names(table.strings(column)):
                raise _two_keys(table, chosen, _candidate(table, column, index))
    return chosen.column


def _candidate(table: Table, column: str, index: PictureIndex) -> _Candidate:
    cells = table.strings(column)
    found = {cell: index.find(cell).pictures for cell in set(cells) if index.could_name(cell)}
    found = {cell: pictures for cell, pictures in found.items() if pictures}
    picture_count = len({picture for pictures in found.values() for picture in pictures})
    return _Candidate(column, cells, found, picture_count)


def _disagreement(candidates: list[_Candidate]) -> tuple[_Candidate, _Candidate] | None:
    return next(
        ((first, second) for first, second in combinations(candidates, 2) if not first.agrees_with(second)), None
    )


def _holds_file_names(cells: list[str]) -> bool:
    """Tell whether most cells are names of picture files. URLs do not count: downloads are often saved by number."""
    return 2 * sum(is_picture(cell) and not URL.match(cell) for cell in cells) > len(cells)


def _two_keys(table: Table, first: _Candidate, second: _Candidate) -> ImpastoError:
    def describe(candidate: _Candidate) -> str:
        example = next(filter(None, candidate.cells))
        return f"'{table.heading(candidate.column)}' (such as '{example}') fits {candidate.picture_count:,} pictures"

    return ImpastoError(
        f"Two columns of {table.path} may name the pictures, and they disagree: {describe(first)}, and "
        f"{describe(second)}. Choose with --key, or with dataset.key in params.yaml."
    )


def no_match_error(table: Table, key: str | None, index: PictureIndex, matched: Collection[str] = ()) -> ImpastoError:
    """Return the error for a table that names next to none of the pictures, with an example from each side."""
    if not table.lines:
        return ImpastoError(f"{table.path} has no rows of data.")
    if key is None:
        likely = [column for column in table.columns if _holds_file_names(table.strings(column))]
        likely += [column for column in KEY_HEADINGS if column in table.columns]
        key = likely[0] if likely else next(iter(table.columns), "")
    names = table.strings(key) if key else []
    unmatched = (name for name in names if name and len(index.find(name).pictures) != 1)
    name = next(unmatched, "")
    ambiguity = ", which several pictures bear" if index.find(name).pictures else ""
    picture = next((path for path in index.paths if path not in matched), index.paths[0])
    return ImpastoError(
        f"{table.path} matches only {len(matched)} of {len(index.paths)} pictures. Its column '{table.heading(key)}' "
        f"has names like '{name}'{ambiguity}, and the pictures are called like '{picture}'. "
        "Name each picture by its path or its file name."
    )
