"""Which columns of a table are fields."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import name_key
from impasto_core.inputs.tables import Table
from impasto_dataset.readers.subfolders import split_in
from impasto_dataset.settings import FieldKind

# The fields that need no declaration: those of the art paper's Table 1, and those of a classification dataset.
KNOWN_FIELDS: dict[str, FieldKind] = {
    "style": "categories",
    "painter": "category",
    "genre": "categories",
    "tags": "tags",
    "emotion": "distribution",
    "utterance": "text",
    "class": "category",
    "shares": "distribution",
}
# Captions need a text encoder, so they are read unasked only from a table that has no other labels.
FALLBACK_FIELDS: dict[str, FieldKind] = {"caption": "text"}
OTHER_HEADINGS = {
    "style": ("styles", "art style"),
    "painter": ("artist", "artist display name"),
    "genre": ("genres",),
    "tags": ("tag", "keywords"),
    "emotion": ("emotions",),
    "class": ("label", "labels"),
    "caption": ("captions", "text", "prompt"),
}
SPLIT_HEADINGS = ("split", "subset", "partition")
# These are the names of the other columns of items.parquet.
RESERVED = re.compile(r"id|path|image_row|image_digest|.*_raw|.*_rows")
# Persian and several Indian scripts need these two within a word.
JOINERS = "\u200c\u200d"


@dataclass(frozen=True)
class FieldColumn:
    """The column of a table that a field is read from, and how its cells are read."""

    column: str
    kind: FieldKind


def as_field_name(heading: str) -> str:
    """Return a heading without the punctuation that a field's name cannot have: `Size (cm)` gives `Size cm`."""

    def is_allowed(character: str) -> bool:
        # Letters, numbers and marks, which are the vowels of scripts such as Devanagari.
        return unicodedata.category(character)[0] in "LNM" or character in f"_-{JOINERS}"

    words = "".join(character if is_allowed(character) else " " for character in heading).split()
    return " ".join(words).lstrip("- ")


def check_field_name(name: str) -> None:
    """Raise an ImpastoError unless `name` can name a field, and so also a column and a file."""
    if not name or RESERVED.fullmatch(name) or as_field_name(name) != name:
        raise ImpastoError(f"'{name}' cannot name a field. Rename it, in letters and digits.")


def expected_headings(declared: Mapping[str, FieldKind] | None) -> set[str]:
    """Return the `name_key` of every heading that could be a field's."""
    names = [*KNOWN_FIELDS, *FALLBACK_FIELDS, *(declared or ())]
    return {heading for name in names for heading in _headings_of(name)}


def field_columns(table: Table, wanted: Mapping[str, FieldKind] | None) -> dict[str, FieldColumn]:
    """Return the columns of those `wanted` fields that the table has. Without a wish, take the known fields."""
    if wanted is None:
        return field_columns(table, KNOWN_FIELDS) or field_columns(table, FALLBACK_FIELDS)
    columns = {name_key(as_field_name(column)): column for column in table.columns}
    columns |= {column: column for column in table.columns}
    fields = {}
    for name, kind in wanted.items():
        present = [columns[heading] for heading in _headings_of(name) if heading in columns]
        if present:
            fields[name] = FieldColumn(present[0], kind)
    return fields


def split_column(table: Table) -> str | None:
    """Return the column that puts each picture into a split such as train or test, if there is one."""
    for column in SPLIT_HEADINGS:
        values = set(table.strings(column)) - {""} if column in table.columns else set()
        if values and all(map(split_in, values)):
            return column
    return None


def _headings_of(field: str) -> tuple[str, ...]:
    return (name_key(field), *OTHER_HEADINGS.get(field, ()))
