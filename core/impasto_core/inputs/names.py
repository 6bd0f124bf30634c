"""When two spellings are one name."""

import re
import unicodedata
from functools import lru_cache

UNKNOWN = "UNKNOWN"


def tidy(text: str) -> str:
    """Composed characters and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """A key that ignores case, Latin accents, and how words are separated."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return " ".join(re.sub(r"[-_]", " ", bare).casefold().split())


def weighted(text: str) -> tuple[str, float | None]:
    """The name and weight of `awe:40`, `awe: 40%` or, without a weight, `awe`."""
    found = re.fullmatch(r"(.*):\s*(-?\d*\.?\d+(?:e-\d+)?)\s*%?\s*", text)
    return (found[1].strip(), float(found[2])) if found else (text.strip(), None)


def clean_tag(tag: str) -> str:
    """As in the paper's code: lower case, hyphens become spaces, quotes go."""
    return tidy(re.sub(r"[-_]", " ", tag.lower()).replace('"', "")).strip("'")
