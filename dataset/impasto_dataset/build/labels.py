"""From matched table rows to each picture's values, with the UNKNOWN rule (Dobler et al. 2022, section 3)."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from impasto_core.errors import ImpastoError, suggest
from impasto_core.inputs.artemis import EMOTIONS, check_emotions
from impasto_core.inputs.names import UNKNOWN, clean_tag, name_key, tidy, weighted
from impasto_core.inputs.tables import Cell, Table
from impasto_dataset.build.decoding import Picture
from impasto_dataset.build.join import Match
from impasto_dataset.schema import Category, Distribution
from impasto_dataset.settings import FieldKind

# The columns that need no declaration: the paper's Table 1, and the labels of a classification dataset.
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
OTHER_HEADINGS = {
    "style": ("styles", "art style"),
    "painter": ("artist",),
    "genre": ("genres",),
    "tags": ("tag", "keywords"),
    "emotion": ("emotions",),
    "class": ("label",),
}
RESERVED = re.compile(r"id|path|image_row|image_digest|.*_raw|.*_rows")
MAX_DISTRIBUTION_VALUES = 1000


@dataclass(frozen=True)
class Labels:
    """One field before encoding: for each picture, its values as the source spells them."""

    kind: FieldKind
    values: list[list[str]]


def _heading(table: Table, field: str) -> str | None:
    return next((name for name in (name_key(field), *OTHER_HEADINGS.get(field, ())) if name in table.columns), None)


def check_field_name(name: str) -> None:
    if RESERVED.fullmatch(name) or not re.fullmatch(r"\w[\w -]*", name):
        raise ImpastoError(f"'{name}' cannot name a field. Rename it, in letters and digits.")


def table_fields(table: Table, declared: Mapping[str, FieldKind] | None) -> dict[str, tuple[str, FieldKind]]:
    """Field name to heading and kind: the declared fields, or else the known ones that the table has."""
    fields = {}
    for name, kind in (KNOWN_FIELDS if declared is None else declared).items():
        check_field_name(name)
        if heading := _heading(table, name):
            fields[name] = heading, kind
        elif declared is not None:
            raise ImpastoError(f"{table.path} has no column '{name}'. {suggest(name, table.columns)}")
    if not fields and declared is None:
        raise ImpastoError(
            f"{table.path} has none of the columns {', '.join(KNOWN_FIELDS)}; it has {', '.join(table.columns)}. "
            "Declare yours in params.yaml, as in `dataset: {fields: {mood: category}}`."
        )
    return fields


def _split(cell: Cell, kind: FieldKind) -> list[str]:
    if isinstance(cell, str) and kind in ("categories", "tags", "distribution"):
        # pandas saves a list as ['a', 'b'], and a dictionary as {'a': 1}.
        is_literal = cell[:1] + cell[-1:] in ("[]", "{}")
        parts = re.split(r"[,;|\n]", cell[1:-1] if is_literal else cell)
        cell = [re.sub(r"""^\s*['"]|['"]\s*(?=:|$)""", "", part) for part in parts] if is_literal else parts
    values = [value for value in map(tidy, [cell] if isinstance(cell, str) else cell) if value]
    if kind == "distribution" and len(values) > 1 and all(weighted(f":{value}")[0] == "" for value in values):
        return [f"{position}:{value}" for position, value in enumerate(values)]
    return values


def from_table(match: Match, count: int, fields: Mapping[str, tuple[str, FieldKind]]) -> dict[str, Labels]:
    """Several rows for one picture add up their texts and votes, and must agree on its categories."""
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
            everything = [value for _, parts in given for value in parts]
            values[picture] = everything if kind == "distribution" else list(dict.fromkeys(everything))
        labels[name] = Labels(kind, values)
    return labels


def from_artemis(match: Match, count: int) -> dict[str, Labels]:
    """Every annotator's vote and utterance, and ArtEmis's own style for want of a better one."""
    check_emotions(match.table)
    fields = table_fields(match.table, None)
    labels = from_table(match, count, {name: fields[name] for name in fields if name in ("emotion", "utterance")})
    if "art style" in match.table.columns:
        styles, rows = match.table.strings("art style"), match.rows_by_picture()
        labels["style"] = Labels(
            "category", [sorted({styles[r] for r in rows.get(i, ())} - {""}) for i in range(count)]
        )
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


def _spellings(names: Iterable[str]) -> tuple[dict[str, str], Counter[str]]:
    """By `name_key`, in order: each name's most usual spelling, and how often it occurs in any."""
    spellings, counts = {}, Counter[str]()
    for name, count in sorted(Counter(names).items(), key=lambda pair: (pair[1], pair[0])):
        if name_key(name) != name_key(UNKNOWN):
            spellings[name_key(name)] = name
            counts[name_key(name)] += count
    # Numbered classes keep their order: 2 comes before 10.
    return dict(sorted(spellings.items(), key=lambda p: p[0].zfill(20) if p[0].isdigit() else p[0])), counts


def apply_support(name: str, values: list[list[str]], min_support: int) -> tuple[Category, list[str]]:
    """The vocabulary and each picture's category: its first value, if `min_support` pictures share that."""
    usual, counts = _spellings(value[0] for value in values if value)
    kept = {key: spelling for key, spelling in usual.items() if counts[key] >= min_support}
    rare = tuple(spelling for key, spelling in usual.items() if key not in kept)
    column = [kept.get(name_key(value[0]), UNKNOWN) if value else UNKNOWN for value in values]
    return Category(name=name, values=tuple(kept.values()), rare=rare), column


def to_shares(name: str, values: list[list[str]]) -> tuple[Distribution, list[list[float] | None]]:
    """The vocabulary and each picture's share of every value; None, meaning UNKNOWN, without votes."""
    votes = [list(map(weighted, value)) for value in values]
    usual, _ = _spellings(choice for pairs in votes for choice, _ in pairs)
    if name == "emotion" and usual.keys() <= set(EMOTIONS):
        usual = {emotion: emotion for emotion in EMOTIONS}
    if len(usual) > MAX_DISTRIBUTION_VALUES:
        raise ImpastoError(
            f"The distribution '{name}' has over {MAX_DISTRIBUTION_VALUES:,} values. Declare it as tags."
        )
    column = []
    for pairs in votes:
        weights: dict[str, float] = defaultdict(float)
        for choice, weight in pairs:
            if (weight or 0) < 0 or ":" in choice:
                raise ImpastoError(
                    f"The distribution '{name}' has a weight that is negative or no number, at '{choice}'. "
                    "Mend it, or leave the column out with dataset.fields in params.yaml."
                )
            weights[name_key(choice)] += 1 if weight is None else weight
        total = math.fsum(weights.get(key, 0) for key in usual)
        column.append([weights.get(key, 0) / total for key in usual] if total else None)
    return Distribution(name=name, values=tuple(usual.values())), column


def texts(labels: Labels) -> list[list[str]]:
    """Each picture's distinct texts, sorted so that the order of rows does not matter."""
    clean = clean_tag if labels.kind == "tags" else str
    return [sorted({clean(text) for text in value} - {""}) for value in labels.values]
