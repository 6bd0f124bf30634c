"""Matching the names in a table to picture files."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from impasto_core.errors import ImpastoError
from impasto_core.inputs.tables import Table
from impasto_dataset.build.decoding import Picture
from impasto_dataset.readers.sources import is_picture, normal_path

MIN_MATCHED_SHARE = 0.05


def _loose(name: str) -> str:
    # Names are stripped in tables, and some of ArtEmis's hide soft hyphens that editors drop.
    text = unicodedata.normalize("NFKC", name).casefold().replace("\xad", "")
    return "-".join(text.replace("_", " ").replace("-", " ").split())


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if is_picture(name) else name


def _tails(path: str) -> Iterator[str]:
    """a/b/c, b/c, c."""
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


SPELLINGS: tuple[Callable[[str], str], ...] = (str, _stem, lambda name: _loose(_stem(name)))


class PictureIndex:
    """Finds pictures by the longest end of a path that they share, exact spellings before loose ones."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        self.pictures = pictures
        self._found: dict[str, list[int]] = {}
        self._tails: list[dict[str, list[int]]] = [defaultdict(list) for _ in SPELLINGS]
        for spell, tails in zip(SPELLINGS, self._tails, strict=True):
            for index, picture in enumerate(pictures):
                for tail in _tails(spell(picture.path)):
                    tails[tail].append(index)

    def find(self, name: str) -> list[int]:
        if name not in self._found:
            self._found[name] = self._search(normal_path(name)) if name else []
        return self._found[name]

    def _search(self, name: str) -> list[int]:
        for depth, tail in enumerate(_tails(name)):
            for spell, tails in zip(SPELLINGS, self._tails, strict=True):
                found = tails.get(spell(tail), [])
                if depth:
                    # Leading folders may be the source's own, but `cats/1` is not `dogs/1`.
                    found = [i for i in found if self.pictures[i].path.count("/") == tail.count("/")]
                if found:
                    return found
        return []


@dataclass(frozen=True)
class Match:
    """For each row of a table, the pictures that it describes, or the reason that there are none."""

    table: Table
    names: list[str]
    pictures: list[list[int]]
    reasons: list[str | None]

    def rows_by_picture(self) -> dict[int, list[int]]:
        rows = defaultdict(list)
        for row, pictures in enumerate(self.pictures):
            for picture in pictures:
                rows[picture].append(row)
        return rows

    def dropped(self) -> dict[str, dict[str, int]]:
        """Reason to name to number of rows."""
        dropped: dict[str, Counter[str]] = defaultdict(Counter)
        for name, reason in zip(self.names, self.reasons, strict=True):
            if reason:
                dropped[reason][name] += 1
        return {reason: dict(sorted(names.items())) for reason, names in sorted(dropped.items())}


def match(table: Table, names: list[str], index: PictureIndex, folders: list[str] | None = None) -> Match:
    """Match each row's name. Its folder, if any, settles a name that several different pictures bear."""
    pictures, reasons = [], []
    for row, name in enumerate(names):
        found = index.find(name)
        different = len(found) > 1 and any(index.pictures[i].digest != index.pictures[found[0]].digest for i in found)
        if different and folders and len(settled := index.find(f"{folders[row]}/{name}")) == 1:
            found, different = settled, False
        pictures.append([] if different else found)
        reasons.append("names several pictures" if different else None if found else "no picture")
    return Match(table, names, pictures, reasons)


def check_overlap(result: Match, index: PictureIndex) -> None:
    """Refuse a join that matches almost nothing: it would turn a labelled collection into UNKNOWN."""
    if not result.names:
        raise ImpastoError(f"{result.table.path} has a header but no rows.")
    matched = result.rows_by_picture()
    if len(matched) > MIN_MATCHED_SHARE * min(len(index.pictures), len(set(result.names))):
        return
    name, reason = next((n, r) for n, r in zip(result.names, result.reasons, strict=True) if r)
    path = next(picture.path for i, picture in enumerate(index.pictures) if i not in matched)
    raise ImpastoError(
        f"{result.table.path} matches only {len(matched)} of {len(index.pictures)} pictures. The table has names "
        f"like '{name}' ({reason}), the pictures like '{path}'. Name each picture by its path or its file name."
    )
