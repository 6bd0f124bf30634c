"""Reading a file of labels, whether it is a plain table or has a layout of its own.

The layouts are StyleGAN2-ADA's dataset.json, the art paper's prepared_dataset.json, a JSON object whose keys are the
pictures, and lists without a header such as ArtGAN's.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from impasto_core.errors import ImpastoError
from impasto_core.inputs.artemis import EMOTIONS
from impasto_core.inputs.grids import HeaderHints
from impasto_core.inputs.tables import (
    TABLE_SUFFIXES,
    Cell,
    Table,
    check_table_size,
    decode_text,
    from_json,
    from_records,
    parse_json,
    parse_tables,
)
from impasto_dataset.readers.sources import ARCHIVE_ERRORS, Member, is_picture
from impasto_dataset.settings import FieldKind

ARTGAN_LIST = re.compile(r"(style|genre|artist)_(train|val)(\.csv|\.txt)?", re.IGNORECASE)
# The files in which the art paper's authors keep the names of their class numbers, and their tags' counts.
PAPER_INDEX = re.compile(r".*_(idx|occurrence)\.json")
PAPER_UNKNOWN = "AA__UNKNOWN__"
SHARES_TOLERANCE = 0.01


@dataclass(frozen=True)
class LabelTable:
    """A table of labels, with what its layout says about it.

    `name` is how reports call it. `key` is the column that names the pictures, if the layout fixes that, and `fields`
    are those that the layout declares. The table describes only the pictures under `folder`. One that is `optional`
    was not asked for by the user, so it is no mistake if it has no labels.
    """

    name: str
    table: Table
    key: str | None = None
    fields: dict[str, FieldKind] | None = None
    folder: str = ""
    optional: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LabelFile:
    """A file of labels, on disk or in an archive. `beside` gives the bytes of a file next to it, or None."""

    path: Path
    name: str
    data: bytes
    beside: Callable[[str], bytes | None]

    @classmethod
    def on_disk(cls, path: Path) -> "LabelFile":
        """Read the file at `path`."""
        if not path.is_file():
            raise ImpastoError(f"There is no table at {path}. Check the path.")
        check_table_size(path, path.stat().st_size)

        def beside(name: str) -> bytes | None:
            neighbour = path.with_name(name)
            return neighbour.read_bytes() if neighbour.is_file() else None

        return cls(path, path.name, path.read_bytes(), beside)

    @classmethod
    def in_source(cls, source: Path, name: str, members: dict[str, Member]) -> "LabelFile":
        """Read the file called `name` among the `members` of a source."""
        folder, slash, _ = name.rpartition("/")

        def beside(neighbour: str) -> bytes | None:
            member = members.get(folder + slash + neighbour)
            return read_member(source, member) if member else None

        return cls(source / name, name, read_member(source, members[name]), beside)


def read_member(source: Path, member: Member) -> bytes:
    """Return the bytes of a file of labels in a source. Unlike a damaged picture, a damaged one stops the build."""
    check_table_size(source / member.name, member.size)
    try:
        return member.read()
    except (*ARCHIVE_ERRORS, OSError) as error:
        raise ImpastoError(f"{member.name} in {source} cannot be read: {error}.") from None


def tables_in_folder(folder: Path) -> list[Path]:
    """Return the files of labels that lie directly in a folder."""

    def is_table(name: str) -> bool:
        # Excel keeps a lock file that starts with ~$ beside an open workbook.
        if name.startswith((".", "~$")) or PAPER_INDEX.fullmatch(name):
            return False
        return name.lower().endswith((*TABLE_SUFFIXES, ".json")) or bool(ARTGAN_LIST.fullmatch(name))

    return sorted(path for path in folder.iterdir() if path.is_file() and is_table(path.name))


def read_label_file(file: LabelFile, hints: HeaderHints) -> list[LabelTable]:
    """Return the tables in a file: several for a workbook, and none for a dataset.json that has no labels."""
    if file.path.suffix.lower() == ".json":
        return _read_json(file)
    tables = parse_tables(file.path, file.data, hints)
    if not tables:
        raise ImpastoError(f"{file.path} holds no table.")
    if len(tables) > 1:
        return [LabelTable(f"{file.name}, sheet {table.sheet}", table) for table in tables]
    return [_as_list(file, tables[0]) or LabelTable(file.name, tables[0])]


def _as_list(file: LabelFile, table: Table) -> LabelTable | None:
    """Read a table as a list of pictures, each followed by its label, if it is ArtGAN's or has no header."""
    artgan = ARTGAN_LIST.fullmatch(file.path.name)
    has_header = not all(re.fullmatch(r"column \d+", name) for name in table.columns)
    filled = [name for name in table.columns if any(table.columns[name])]
    if len(filled) != 2 or (has_header and not artgan):
        return None
    key, label = filled
    if any(map(is_picture, table.strings(label))):
        key, label = label, key
    heading = artgan[1].lower() if artgan else "class"

    labels = table.strings(label)
    notes = []
    names = _class_names(file, heading)
    if names:
        labels = [names.get(number, number) for number in labels]
    elif artgan:
        notes.append(f"{file.name} gives class numbers. With {heading}_class.txt beside it, they would have names.")
    columns: dict[str, list[Cell]] = {key: table.columns[key], heading: list(labels)}
    headings = {key: table.heading(key), heading: table.heading(label)}
    return LabelTable(file.name, replace(table, columns=columns, headings=headings), key=key, notes=notes)


def _class_names(file: LabelFile, heading: str) -> dict[str, str]:
    """Read the file beside one of ArtGAN's lists that has a class number and its name on each line."""
    data = file.beside(f"{heading}_class.txt") or file.beside(f"{heading}_class") or b""
    return dict(re.findall(r"^\s*(\d+)[ \t]+(.*\S)", decode_text(data), re.MULTILINE))


def _read_json(file: LabelFile) -> list[LabelTable]:
    document = parse_json(file.path, file.data)
    if not isinstance(document, dict) or "entries" in document:
        return [LabelTable(file.name, from_json(file.path, document))]
    try:
        if "condition_order" in document:
            return [_paper_labels(file, document)]
        if "labels" in document:
            return [_stylegan_labels(file, document["labels"])] if document["labels"] else []
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ImpastoError(f"{file.path} must pair each picture with its label under `labels`: {error}.") from None
    return [_labels_by_picture(file, document)]


def _labels_by_picture(file: LabelFile, document: dict[str, Any]) -> LabelTable:
    """Read an object that maps each picture to its class, or to an object of its labels."""
    records = []
    for name, value in document.items():
        labels = value if isinstance(value, dict) else {"class": value}
        records.append(labels | {"path": name})
    return LabelTable(file.name, from_records(file.path, enumerate(records, 1)), key="path")


def _stylegan_labels(file: LabelFile, pairs: list[Any]) -> LabelTable:
    """Read StyleGAN2-ADA's labels, each of which is a class number or a vector."""
    labels = [label for _, label in pairs if label is not None]
    kind: FieldKind
    if all(isinstance(label, list) and _are_shares(label) for label in labels):
        name, kind = "shares", "distribution"
    elif any(isinstance(label, list) or (isinstance(label, float) and not label.is_integer()) for label in labels):
        name, kind = "numbers", "number"
    else:
        name, kind = "class", "category"
    records = ({"path": path, name: label} for path, label in pairs)
    return LabelTable(file.name, from_records(file.path, enumerate(records, 1)), key="path", fields={name: kind})


def _are_shares(vector: list[float]) -> bool:
    """Tell whether a vector holds shares of a whole. All zeros stand for a picture that nobody annotated."""
    total = math.fsum(vector)
    return len(vector) > 1 and min(vector) >= 0 and (total == 0 or abs(total - 1) <= SHARES_TOLERANCE)


def _paper_labels(file: LabelFile, document: dict[str, Any]) -> LabelTable:
    """Read prepared_dataset.json, in which each picture has one part for each condition in `condition_order`."""
    records = [
        dict(zip(document["condition_order"], parts, strict=True), path=path) for path, parts in document["labels"]
    ]
    notes = []
    for condition in document["condition_order"]:
        parts = [record[condition] for record in records]
        if all(isinstance(part, int) for part in parts):
            names = _paper_class_names(file, condition)
            if not names:
                notes.append(
                    f"{file.name} gives {condition} as class numbers, of which 0 was read as UNKNOWN. "
                    f"With {condition}_idx.json beside it, they would have names."
                )
            for record, number in zip(records, parts, strict=True):
                record[condition] = names.get(number, number or None)
        elif condition == "emotions":
            notes.append(f"The emotions in {file.name} were read in its authors' order, which is alphabetical.")
            for record, shares in zip(records, parts, strict=True):
                record[condition] = dict(zip(sorted(EMOTIONS), shares, strict=True)) if shares else None
    return LabelTable(file.name, from_records(file.path, enumerate(records, 1)), key="path", notes=notes)


def _paper_class_names(file: LabelFile, condition: str) -> dict[int, str]:
    name = f"{condition}_idx.json"
    data = file.beside(name) if re.fullmatch(r"\w+", condition) else None
    if data is None:
        return {}
    numbers = parse_json(file.path.with_name(name), data)
    return {number: "" if value == PAPER_UNKNOWN else value for value, number in numbers.items()}
