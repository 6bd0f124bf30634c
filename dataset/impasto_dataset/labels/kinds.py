"""Judging whether a column that nobody declared would make a field, and of which kind. `impasto init` asks this."""

import re
from dataclasses import dataclass

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import value_key, weighted
from impasto_core.inputs.numbers import is_number
from impasto_core.inputs.tables import Table
from impasto_dataset.labels.cells import parse_cell, parse_column
from impasto_dataset.labels.index import URL
from impasto_dataset.readers.sources import is_picture
from impasto_dataset.settings import FieldKind

IDENTIFIER_HEADING = re.compile(r"\b(id|no|nr|number|index|key|uuid|hash|md5|sha\d*|url|link|unnamed)\b")
# A column in which more than this share of the cells are distinct has too little to learn from.
MAX_DISTINCT_SHARE = 0.5
# Whole numbers with no more values than this are taken for codes, such as class numbers.
MAX_CODES = 10
YEARS = range(1000, 2101)


@dataclass(frozen=True)
class Verdict:
    """The `kind` of field that a column would make, or None if it is best left out, and the `reason` in a few words."""

    kind: FieldKind | None
    reason: str


def judge_column(table: Table, column: str, rows: list[int]) -> Verdict:
    """Judge a column by its heading and by its cells in the `rows` that describe pictures."""
    all_texts = table.strings(column)
    rows = [row for row in rows if all_texts[row]]
    texts = [all_texts[row] for row in rows]
    distinct = len(set(map(value_key, texts)))
    is_near_unique = distinct > MAX_DISTINCT_SHARE * len(texts)
    if distinct < 2:
        return Verdict(None, "it has one value at most")
    if any(URL.match(text) or is_picture(text) for text in texts):
        return Verdict(None, "it holds addresses or file names")
    if IDENTIFIER_HEADING.search(column) and is_near_unique:
        return Verdict(None, "it is an identifier")

    try:
        numbers = [values for values in parse_column(table, column, "number", rows).values() if values]
    except ImpastoError:
        numbers = []
    if len(set(map(len, numbers))) == 1:
        return _judge_numbers(column, [tuple(map(float, values)) for values in numbers])
    if 2 * sum(map(is_number, texts)) > len(texts) and distinct > MAX_CODES:
        example = next((text for text in texts if not is_number(text)), texts[0])
        return Verdict(None, f"not all of its cells are plain numbers, such as '{example}'")

    cells = [table.columns[column][row] for row in rows]
    votes = [weighted(vote) for cell in cells for vote in parse_cell(cell, "distribution")]
    if len(votes) > len(cells) and all(weight is not None and not is_number(name) for name, weight in votes):
        return Verdict("distribution", f"{len({name for name, _ in votes}):,} values with weights")
    # Tags combine, so there are fewer of them than there are distinct cells. The halves of "Monet, Claude" do not.
    tags = {value_key(tag) for cell in cells for tag in parse_cell(cell, "tags")}
    if len(tags) < distinct or (len(tags) == distinct and any(isinstance(cell, list) for cell in cells)):
        return Verdict("tags", f"{len(tags):,} tags")
    if is_near_unique:
        return Verdict(None, "nearly every picture has its own value; declare it as text if it describes them")
    return Verdict("category", f"{distinct:,} values")


def _judge_numbers(column: str, vectors: list[tuple[float, ...]]) -> Verdict:
    if len(vectors[0]) > 1:
        return Verdict("number", f"{len(vectors[0]):,} numbers for each picture")
    numbers = [number for (number,) in vectors]
    distinct = len(set(numbers))
    are_whole = all(number.is_integer() for number in numbers)
    are_years = are_whole and all(int(number) in YEARS for number in numbers)
    is_a_count_of_rows = distinct == len(numbers) == max(numbers) - min(numbers) + 1

    if "year" not in column and are_whole:
        if is_a_count_of_rows or (distinct == len(numbers) and not are_years):
            return Verdict(None, "every picture has its own whole number; declare it as number if it is a quantity")
        if IDENTIFIER_HEADING.search(column) or (distinct <= MAX_CODES and not are_years):
            return Verdict("category", f"{distinct:,} values")
    return Verdict("number", f"from {min(numbers):g} to {max(numbers):g}")
