"""The rules for when two spellings are one name.

There are two keys. `value_key` compares labels, and joins only spellings that cannot mean different things.
`name_key` is more forgiving, and serves where the choices are few and known, such as headings and field names.
"""

import re
import unicodedata
from functools import lru_cache

from impasto_core.inputs.numbers import parse_number

UNKNOWN = "UNKNOWN"

COMBINING_ACCENTS = re.compile("[\u0300-\u036f]")
# Full-width letters, half-width kana and Latin ligatures are other shapes of the same characters.
PRESENTATION_FORMS = re.compile("[\uff00-\uffef\ufb00-\ufb06]+")
TYPOGRAPHY = str.maketrans({"\u2010": "-", "\u2011": "-", "\u2212": "-", "\u2019": "'", "_": " "})
# Padding, soft hyphens, zero-width spaces, direction marks and byte order marks come along when text is copied.
INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\ufeff]")
# A hyphen separates words if it has a word on both sides, or a space on both. Any other is a sign, as in -1 and A-.
SEPARATING_HYPHEN = re.compile(r"(?<=[^\s(\[=:<>-])-+(?=[^\s)\]-])|(?<=\S)\s+-\s+(?=\S)")
WEIGHTED = re.compile(r"(?P<name>.*):\s*(?P<weight>-?\d*[.,]?\d+(?:[eE][-+]?\d+)?)\s*%?\s*")


def tidy(text: str) -> str:
    """Return `text` with composed characters and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain_forms(text: str) -> str:
    """Return `text` without invisible characters, and with ordinary letters and digits for their other shapes."""
    visible = INVISIBLE.sub("", text)
    return PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), visible)


def without_accents(text: str) -> str:
    """Return `text` without the accents of Latin, Greek and Cyrillic letters."""
    return COMBINING_ACCENTS.sub("", unicodedata.normalize("NFKD", text))


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """Return a key that ignores case, accents, hyphens, underscores and spacing."""
    words = re.sub(r"[-_]", " ", without_accents(name))
    return " ".join(words.casefold().split())


@lru_cache(maxsize=1 << 16)
def value_key(value: str) -> str:
    """Return a key that two labels share only if they cannot mean different things.

    It ignores case, how words are separated, and how a number is written: `Pop_Art` is `pop-art`, and `0,50` is `.5`.
    Signs, accents and symbols count, so `-1` is not `1`, `año` is not `ano`, and `m²` is not `m2`. So does the case
    of a lone letter, because collections of glyphs have both `A` and `a`.
    """
    text = tidy(plain_forms(value))
    number = parse_number(text)
    if number is not None:
        return f"{number:f}"
    if len(text) == 1:
        return text
    words = SEPARATING_HYPHEN.sub(" ", text.translate(TYPOGRAPHY))
    # `casefold` would turn Maße into Masse, which is another word.
    return " ".join(words.lower().split()) or text


def weighted(text: str) -> tuple[str, float | None]:
    """Split `awe:40`, `awe: 40%` or `awe:0,4` into a name and a weight. The weight of a plain `awe` is None."""
    found = WEIGHTED.fullmatch(text)
    if not found:
        return text.strip(), None
    return found["name"].strip(), float(found["weight"].replace(",", "."))


def clean_tag(tag: str) -> str:
    """Return a tag as the art paper's code spells it: in lower case, with spaces for hyphens, and without quotes."""
    words = SEPARATING_HYPHEN.sub(" ", tag.lower().replace("_", " ").replace('"', ""))
    return tidy(words).strip("'")
