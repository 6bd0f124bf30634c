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


def clean_tag(tag: str) -> str:
    """As in the paper's code: lower case, hyphens become spaces, quotes go."""
    return tidy(re.sub(r"[-_]", " ", tag.lower()).replace('"', "")).strip("'")
