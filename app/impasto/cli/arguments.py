"""The command line's notation for seeds, conditions and pictures."""

import re
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import name_key

MAX_SEEDS = 1_000_000


def parse_seeds(text: str) -> list[int]:
    """`0-3,7` is 0, 1, 2, 3 and 7."""
    seeds: list[int] = []
    for part in filter(str.strip, text.split(",")):
        found = re.fullmatch(r"\s*(\d{1,10})\s*(?:[-–]\s*(\d{1,10})\s*)?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not span:
            raise ImpastoError(f"'{part}' is no whole number or rising range. Write 0-7 or 1,5,9.")
        if len(seeds) + len(span) > MAX_SEEDS:
            raise ImpastoError(f"One command makes at most {MAX_SEEDS:,} pictures. Give fewer seeds.")
        seeds += span
    if not seeds:
        raise ImpastoError("Give at least one seed, as in --seeds 0-7.")
    return list(dict.fromkeys(seeds))


def parse_conditions(arguments: list[str]) -> dict[str, str]:
    """Each `field=value`, or several joined by semicolons. The schema reads the values."""
    conditions = {}
    for pair in filter(None, (pair for text in arguments for pair in re.split(r";(?=[\w -]+=)", text))):
        field, equals, value = pair.partition("=")
        if not equals:
            raise ImpastoError(f"'{pair}' is no condition. Write FIELD=VALUE, as in style=Baroque.")
        if name_key(field) in conditions:
            raise ImpastoError(f"{field} is given twice. Join its values, as in {field}=a,b.")
        conditions[name_key(field)] = value.strip()
    return conditions


def parse_picture(text: str) -> Path | tuple[list[int], dict[str, str]]:
    """Seeds with any conditions, as in `0-3:style=Baroque;tags=tree`. Anything else is a file."""
    seeds, _, conditions = text.partition(":")
    if re.fullmatch(r"[\d\s,–-]+", seeds):
        return parse_seeds(seeds), parse_conditions([conditions])
    return Path(text)


def parse_numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ImpastoError(f"'{text}' is no list of numbers. Write one like -1,0,0.5.") from None
