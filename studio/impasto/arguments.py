"""The command line's notation for seeds and conditions."""

import re

from impasto_dataset.errors import ImpastoError
from impasto_dataset.names import name_key

MAX_SEEDS = 1_000_000


def parse_seeds(text: str) -> list[int]:
    """`0-3,7` is 0, 1, 2, 3 and 7."""
    seeds: list[int] = []
    for part in filter(str.strip, text.split(",")):
        found = re.fullmatch(r"\s*(\d{1,10})\s*(?:[-–]\s*(\d{1,10})\s*)?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not span:
            raise ImpastoError(f"'{part}' is no seed or rising range. Write --seeds 0-7 or --seeds 1,5,9.")
        if len(seeds) + len(span) > MAX_SEEDS:
            raise ImpastoError(f"One command makes at most {MAX_SEEDS:,} pictures. Give fewer seeds.")
        seeds += span
    if not seeds:
        raise ImpastoError("Give at least one seed, as in --seeds 0-7.")
    return list(dict.fromkeys(seeds))


def parse_conditions(pairs: list[str]) -> dict[str, str]:
    """Each `field=value`. The schema reads the values."""
    conditions = {}
    for pair in pairs:
        field, equals, value = pair.partition("=")
        if not equals:
            raise ImpastoError(f"'{pair}' is no condition. Write -c FIELD=VALUE, as in -c style=Baroque.")
        if name_key(field) in conditions:
            raise ImpastoError(f"{field} is given twice. Join its values, as in -c {field}=a,b.")
        conditions[name_key(field)] = value.strip()
    return conditions
