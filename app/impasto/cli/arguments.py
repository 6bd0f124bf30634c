"""Parsers for the command line's notation of seeds, conditions and pictures."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import name_key

MAX_SEEDS = 1_000_000

# Word processors turn the hyphen of a range into an en dash, so both are accepted.
_RANGE = re.compile(r"\s*(?P<first>\d{1,10})\s*(?:[-–]\s*(?P<last>\d{1,10})\s*)?")
_SIZE = re.compile(r"\s*(?P<first>\d{1,9})\s*(?:[x×]\s*(?P<second>\d{1,9})\s*)?(?:px)?\s*", re.IGNORECASE)
_LOOKS_LIKE_SEEDS = re.compile(r"[\d\s,–-]+")
# A semicolon separates conditions only where a field's name follows it, so a text may contain one.
_CONDITION_SEPARATOR = re.compile(r";(?=[\w -]+=)")


@dataclass(frozen=True)
class SeededPictures:
    """Pictures that an argument names by their seeds and the conditions that they share."""

    seeds: list[int]
    conditions: dict[str, str]


def parse_seeds(text: str) -> list[int]:
    """Return the numbers in a list of numbers and ranges, each once: `0-3,7` gives 0, 1, 2, 3 and 7."""
    seeds: list[int] = []
    for part in text.split(","):
        if not part.strip():
            continue
        numbers = _parse_range(part)
        if len(seeds) + len(numbers) > MAX_SEEDS:
            raise ImpastoError(f"One command makes at most {MAX_SEEDS:,} pictures. Give fewer seeds.")
        seeds.extend(numbers)
    if not seeds:
        raise ImpastoError("Give at least one seed, as in --seeds 0-7.")
    return list(dict.fromkeys(seeds))


def _parse_range(text: str) -> range:
    """Return the numbers of one range such as `0-3`, which includes both ends, or of a single number."""
    match = _RANGE.fullmatch(text)
    if match:
        first = int(match["first"])
        last = int(match["last"] or first)
        if first <= last:
            return range(first, last + 1)
    raise ImpastoError(f"'{text}' is no whole number or rising range. Write 0-7 or 1,5,9.")


def parse_conditions(arguments: Iterable[str] | None, aspect: str | None = None) -> dict[str, str]:
    """Return the value of each field in arguments such as `style=Ink` or `style=Ink;tags=sun,tree`.

    The values stay text, because only the model's schema knows how to read them. `aspect` is the value of the
    flag that is short for the condition of that name.
    """
    conditions = {} if aspect is None else {"aspect": aspect}
    for argument in arguments or []:
        for pair in _CONDITION_SEPARATOR.split(argument):
            if not pair:
                continue
            field, equals_sign, value = pair.partition("=")
            if not equals_sign:
                raise ImpastoError(f"'{pair}' is no condition. Write FIELD=VALUE, as in style=Baroque.")
            if name_key(field) in conditions:
                raise ImpastoError(f"{field} is given twice. Join its values, as in {field}=a,b.")
            conditions[name_key(field)] = value.strip()
    return conditions


def parse_picture(text: str) -> SeededPictures | Path:
    """Read seeds with any conditions, as in `0-3:style=Baroque;tags=tree`. Any other text is a file's path."""
    seeds, _, conditions = text.partition(":")
    if _LOOKS_LIKE_SEEDS.fullmatch(seeds):
        return SeededPictures(parse_seeds(seeds), parse_conditions([conditions]))
    return Path(text)


def parse_size(text: str | None) -> int | tuple[int, int] | None:
    """Read the longer side of a picture, as in `2048`, or a width and a height, as in `1920x1080`."""
    if text is None:
        return None
    match = _SIZE.fullmatch(text)
    if not match:
        raise ImpastoError(
            f"'{text}' is no size. Give the longer side in pixels, as in 2048, or both, as in 1920x1080."
        )
    if match["second"] is None:
        return int(match["first"])
    return int(match["first"]), int(match["second"])


def parse_numbers(text: str) -> list[float]:
    """Return the numbers in a list such as `-1,0,0.5`."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ImpastoError(f"'{text}' is no list of numbers. Write one like -1,0,0.5.") from None
