"""Labels in small files beside each picture: NAME.txt holds a caption, NAME.cls a class and NAME.json any columns.

Fine-tuning tools such as kohya keep captions like this, and WebDataset and img2dataset keep all three.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from impasto_core.inputs.tables import decode_text, from_records, parse_json
from impasto_dataset.readers.label_files import LabelTable, read_member
from impasto_dataset.readers.sources import Member
from impasto_dataset.settings import FieldKind

# The field that each kind of sidecar holds. A JSON file names its own.
SIDECAR_FIELDS: dict[str, dict[str, FieldKind] | None] = {
    ".txt": {"caption": "text"},
    ".caption": {"caption": "text"},
    ".cls": {"class": "category"},
    ".json": None,
}
MAX_SIDECAR_BYTES = 1 << 20
LETTER = re.compile(r"[^\W\d_]")


def read_sidecars(
    source: Path, pictures: list[Member], others: list[Member], suffixes: Collection[str]
) -> list[tuple[LabelTable, list[str]]]:
    """Return a table for each of the `suffixes` that the pictures' sidecars have, with the names of its files."""
    candidates = [member for member in others if _suffix(member.name) in suffixes and member.size <= MAX_SIDECAR_BYTES]
    if not candidates:
        return []
    # The sidecar of boat.png is boat.txt or boat.png.txt.
    pictures_by_stem: dict[str, list[str]] = {}
    for picture in pictures:
        for stem in (_stem(picture.name), picture.name):
            pictures_by_stem.setdefault(stem, []).append(picture.name)

    records: dict[str, list[dict[str, Any]]] = {}
    files: dict[str, list[str]] = {}
    # The files are read in the order of the source, because going back in a compressed archive is slow.
    for member in candidates:
        described = pictures_by_stem.get(_stem(member.name))
        if not described:
            continue
        suffix = _suffix(member.name)
        labels = _read_labels(source, member, SIDECAR_FIELDS[suffix])
        if labels is not None:
            records.setdefault(suffix, []).extend(labels | {"path": name} for name in described)
            files.setdefault(suffix, []).append(member.name)

    tables = []
    for suffix in sorted(records):
        table = from_records(source / f"*{suffix}", enumerate(records[suffix], 1))
        # Object detectors keep the coordinates of their boxes in NAME.txt.
        if suffix == ".txt" and not any(map(LETTER.search, table.strings("caption"))):
            continue
        name = f"the {suffix} files beside the pictures"
        tables.append(
            (LabelTable(name, table, key="path", fields=SIDECAR_FIELDS[suffix], optional=True), files[suffix])
        )
    return tables


def _read_labels(source: Path, member: Member, fields: dict[str, FieldKind] | None) -> dict[str, Any] | None:
    data = read_member(source, member)
    if fields is not None:
        return dict.fromkeys(fields, decode_text(data))
    document = parse_json(source / member.name, data) if data.strip() else {}
    return document if isinstance(document, dict) else None


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _suffix(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()
