"""Parsing the cells of a column into the values of a field."""

import re
from functools import cache, partial

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import plain_forms, tidy, weighted
from impasto_core.inputs.numbers import decimal_mark, is_number, parse_number
from impasto_core.inputs.tables import Cell, Table
from impasto_dataset.settings import FieldKind

SEPARATOR = re.compile(r"[,;|\n]")
# These separate numbers that may have decimal commas.
NUMBER_SEPARATOR = re.compile(r"[;|\n]|,\s")
WEIGHT_WITH_DECIMAL_COMMA = re.compile(r"(:\s*-?\d+),(\d+(?:[eE][-+]?\d+)?\s*(?:[%,;|\n]|$))")
LITERAL_QUOTES = re.compile(r"""^\s*['"]|['"]\s*(?=:|$)""")
# A spreadsheet saves a formula that failed as one of these.
SPREADSHEET_ERRORS = frozenset({"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})
MISSING_NUMBERS = frozenset({"na", "n/a", "nan", "null", "none", "unknown", "?", "-", "\u2013", "\u2014"})


def parse_column(table: Table, column: str, kind: FieldKind, rows: list[int]) -> dict[int, list[str]]:
    """Return the values in some rows of a column, by row. Numbers come back in the form that `float` reads."""
    cells = table.columns[column]
    # Most columns repeat a few texts many times.
    parse_text = cache(partial(parse_cell, kind=kind))
    values = {}
    for row in rows:
        cell = cells[row]
        values[row] = parse_text(cell) if isinstance(cell, str) else parse_cell(cell, kind)
    return _plain_numbers(table, column, values) if kind == "number" else values


def parse_cell(cell: Cell, kind: FieldKind) -> list[str]:
    """Return the values in one cell. A distribution's bare numbers are the weights of the values 0, 1, 2 and so on."""
    if isinstance(cell, list):
        parts = cell
    elif cell in SPREADSHEET_ERRORS:
        parts = []
    elif kind in ("category", "text") or (kind == "number" and is_number(cell)):
        parts = [cell]
    else:
        parts = _split(cell, kind)
    values = [value for value in map(tidy, parts) if value]

    if kind == "distribution" and len(values) > 1 and all(map(_is_weight, values)):
        return [f"{position}:{value}" for position, value in enumerate(values)]
    if kind == "number" and all(value.lower() in MISSING_NUMBERS for value in values):
        return []
    return values


def _split(text: str, kind: FieldKind) -> list[str]:
    # pandas saves a list as ['a', 'b'], and a dictionary as {'a': 1}. NumPy leaves out the commas.
    if text[:1] + text[-1:] in ("[]", "{}"):
        parts = re.split(r"[,\s]+", text[1:-1]) if kind == "number" else SEPARATOR.split(text[1:-1])
        return [LITERAL_QUOTES.sub("", part) for part in parts]
    if kind in ("distribution", "number"):
        numbers = [part for part in NUMBER_SEPARATOR.split(text) if part.strip()]
        if len(numbers) > 1 and all(map(_is_weight, numbers)):
            return numbers
        text = WEIGHT_WITH_DECIMAL_COMMA.sub(r"\1.\2", text)
    return SEPARATOR.split(text)


def _is_weight(text: str) -> bool:
    name, weight = weighted(f":{text}")
    return name == "" and weight is not None


def _plain_numbers(table: Table, column: str, values: dict[int, list[str]]) -> dict[int, list[str]]:
    """Rewrite a column's numbers with a decimal point. Those that have one reading settle those that have two."""
    shown_mark = decimal_mark(text for texts in values.values() for text in texts)
    numbers: dict[int, list[str]] = {}
    for row, texts in values.items():
        numbers[row] = []
        for text in map(plain_forms, texts):
            mark = shown_mark
            if mark is None and "," not in text and not table.may_have_decimal_commas:
                mark = "."
            number = parse_number(text, mark)
            if number is None:
                raise _not_a_number(table, column, row, text)
            numbers[row].append(str(number))
    return numbers


def _not_a_number(table: Table, column: str, row: int, text: str) -> ImpastoError:
    place = f"{table.path}, line {table.lines[row]}: the {table.heading(column)} '{text}'"
    if not is_number(text):
        return ImpastoError(f"{place} is no number. Mend it, leave the cell empty, or declare the field as a category.")
    small, large = sorted(f"{parse_number(text, mark):f}" for mark in (".", ","))
    return ImpastoError(
        f"{place} may be {small} or {large}. Write the column without marks between thousands, "
        "or with another number of decimals than three."
    )
