"""From matched table rows to each picture's values, with the UNKNOWN rule (Dobler et al. 2022, section 3)."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from impasto_dataset.artemis import EMOTIONS, emotion_votes
from impasto_dataset.decoding import Picture
from impasto_dataset.errors import ImpastoError, suggest
from impasto_dataset.join import Match
from impasto_dataset.names import UNKNOWN, clean_tag, name_key, tidy
from impasto_dataset.schema import Category
from impasto_dataset.settings import FieldKind
from impasto_dataset.tables import Cell, Table

# The fields of the paper's Table 1 that a metadata table can hold, and the headings that they go by.
PAPER_FIELDS: dict[str, FieldKind] = {
    "style": "categories",
    "painter": "category",
    "genre": "categories",
    "tags": "tags",
    "emotion": "category",
    "utterance": "text",
}
OTHER_HEADINGS = {
    "style": ("styles", "art style"),
    "painter": ("artist",),
    "genre": ("genres",),
    "tags": ("tag", "keywords"),
}
RESERVED = re.compile(r"id|path|image_row|image_digest|.*_raw|.*_rows")


@dataclass(frozen=True)
class Labels:
    """One field before encoding: for each picture, its values as the source spells them."""

    kind: FieldKind | None
    values: list[list[str]]

    @property
    def is_votes(self) -> bool:
        return self.kind is None


def _heading(table: Table, field: str) -> str | None:
    return next((name for name in (name_key(field), *OTHER_HEADINGS.get(field, ())) if name in table.columns), None)


def table_fields(table: Table, declared: Mapping[str, FieldKind] | None) -> dict[str, tuple[str, FieldKind]]:
    """Field name to heading and kind: the declared fields, or else those of the paper that the table has."""
    fields = {}
    for name, kind in (PAPER_FIELDS if declared is None else declared).items():
        if RESERVED.fullmatch(name) or not re.fullmatch(r"\w[\w -]*", name):
            raise ImpastoError(f"'{name}' cannot name a field. Rename the column, in letters and digits.")
        if heading := _heading(table, name):
            fields[name] = heading, kind
        elif declared is not None:
            raise ImpastoError(f"{table.path} has no column '{name}'. {suggest(name, table.columns)}")
    if not fields and declared is None:
        raise ImpastoError(
            f"{table.path} has none of the columns {', '.join(PAPER_FIELDS)}; it has {', '.join(table.columns)}. "
            "Declare yours in params.yaml, as in `dataset: {fields: {mood: category}}`."
        )
    return fields


def _split(cell: Cell, kind: FieldKind) -> list[str]:
    if isinstance(cell, str):
        if kind in ("categories", "tags"):
            # pandas saves a list as ['a', 'b'].
            is_list = cell.startswith("[") and cell.endswith("]")
            parts = re.split(r"[,;|\n]", cell[1:-1] if is_list else cell)
            cell = [part.strip(" '\"") for part in parts] if is_list else parts
        else:
            cell = [cell]
    return [value for value in map(tidy, cell) if value]


def from_table(match: Match, count: int, fields: Mapping[str, tuple[str, FieldKind]]) -> dict[str, Labels]:
    """Several rows for one picture add up their texts, and must agree on its categories."""
    rows_by_picture, table = match.rows_by_picture(), match.table
    labels = {}
    for name, (heading, kind) in fields.items():
        values: list[list[str]] = [[] for _ in range(count)]
        for picture, rows in rows_by_picture.items():
            given = [(row, parts) for row in rows if (parts := _split(table.columns[heading][row], kind))]
            for row, parts in given[1:] if kind in ("category", "categories") else ():
                if name_key(parts[0]) != name_key(given[0][1][0]):
                    raise ImpastoError(
                        f"{table.path}, lines {table.lines[given[0][0]]} and {table.lines[row]}: "
                        f"'{match.names[row]}' has the {name} '{given[0][1][0]}' and then '{parts[0]}'. Keep one."
                    )
            values[picture] = list(dict.fromkeys(value for _, parts in given for value in parts))
        labels[name] = Labels(kind, values)
    return labels


def from_artemis(match: Match, count: int) -> dict[str, Labels]:
    """Every annotator's vote and utterance, and ArtEmis's own style for want of a better one."""
    match.table.require("emotion")
    rows_by_picture = match.rows_by_picture()

    def gather(cells: Sequence[str]) -> list[list[str]]:
        return [[tidy(cells[row]) for row in rows_by_picture.get(i, ()) if cells[row]] for i in range(count)]

    labels = {"emotion": Labels(None, [sorted(votes) for votes in gather(emotion_votes(match.table))])}
    if "utterance" in match.table.columns:
        labels["utterance"] = Labels("text", gather(match.table.strings("utterance")))
    if "art style" in match.table.columns:
        labels["style"] = Labels("category", [sorted(set(s)) for s in gather(match.table.strings("art style"))])
    return labels


def from_folders(pictures: Sequence[Picture]) -> dict[str, Labels]:
    """Without a table, subfolders are the field `class`. Numbered ones only split a large collection."""
    parents = [PurePosixPath(picture.path).parent.parts for picture in pictures]
    for depth in range(max(map(len, parents))):
        values = [list(parent[depth : depth + 1]) for parent in parents]
        names = {name for value in values for name in value}
        if len(names) > 1:
            return {} if all(re.fullmatch(r"\d{5}", name) for name in names) else {"class": Labels("category", values)}
    return {}


def apply_support(name: str, values: list[list[str]], min_support: int) -> tuple[Category, list[str]]:
    """The vocabulary and each picture's category: its first value, if `min_support` pictures share that."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for first in (value[0] for value in values if value):
        spellings[name_key(first)][first] += 1
    spellings.pop(name_key(UNKNOWN), None)
    usual = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in sorted(spellings.items())}
    kept = {key: spelling for key, spelling in usual.items() if spellings[key].total() >= min_support}
    rare = tuple(spelling for key, spelling in usual.items() if key not in kept)
    column = [kept.get(name_key(value[0]), UNKNOWN) if value else UNKNOWN for value in values]
    return Category(name=name, values=tuple(kept.values()), rare=rare), column


def shares(votes: list[str]) -> list[float] | None:
    """The share of annotators who chose each of EMOTIONS; None, meaning UNKNOWN, without votes."""
    return [votes.count(emotion) / len(votes) for emotion in EMOTIONS] if votes else None


def texts(labels: Labels) -> list[list[str]]:
    """Each picture's distinct texts, sorted so that the order of rows does not matter."""
    clean = clean_tag if labels.kind == "tags" else str
    return [sorted({clean(text) for text in value} - {""}) for value in labels.values]
