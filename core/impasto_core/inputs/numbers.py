"""Reading numbers as people write them: with a decimal point or a decimal comma, and perhaps grouped in thousands."""

import re
from collections.abc import Iterable
from decimal import Context, Decimal
from typing import Literal

DecimalMark = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")

# Anything longer is an identifier, and must not be rounded into its neighbour.
MAX_LENGTH = 60
EXACT = Context(prec=MAX_LENGTH)


def _pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group_mark}' \xa0\u202f]\d{{3}})+|\d+"
    return re.compile(rf"[-+\u2212]?(?:(?:{whole})(?:[{decimal_mark}]\d+)?|[{decimal_mark}]\d+)(?:[eE][-+]?\d{{1,3}})?")


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _read(text: str, mark: DecimalMark) -> Decimal | None:
    if len(text) > MAX_LENGTH or not PATTERNS[mark].fullmatch(text):
        return None
    digits = re.sub(rf"[^-\deE{mark}]", "", text.replace("\u2212", "-"))
    number = Decimal(digits.replace(mark, ".")).normalize(EXACT)
    return Decimal(0) if number.is_zero() else number


def parse_number(text: str, mark: DecimalMark | None = None) -> Decimal | None:
    """Return the number that `text` spells, or None if it spells none.

    `mark` is the decimal mark, if it is known. Without it, `1,250` and `1.250` have two readings and give None too.
    """
    readings = {_read(text, candidate) for candidate in DECIMAL_MARKS} - {None}
    if len(readings) == 1:
        return readings.pop()
    if readings and mark:
        return _read(text, mark)
    return None


def is_number(text: str) -> bool:
    """Tell whether `text` is a number with either decimal mark."""
    return len(text) <= MAX_LENGTH and any(pattern.fullmatch(text) for pattern in PATTERNS.values())


def decimal_mark(column: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark that a column's unambiguous numbers use, or None if they show neither or both."""
    shown: set[DecimalMark] = set()
    for text in column:
        fitting = [mark for mark in DECIMAL_MARKS if _read(text, mark) is not None]
        if len(fitting) == 1:
            shown.add(fitting[0])
    return shown.pop() if len(shown) == 1 else None
