"""Matching the rows of a table to the pictures that were decoded."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from impasto_core.inputs.names import name_key
from impasto_dataset.labels.index import Found, PictureIndex
from impasto_dataset.readers.sources import is_picture

NO_PICTURE = "no picture"
SEVERAL_PICTURES = "names several pictures"
SEVERAL_FOLDERS = "rows from several folders share this file name"


@dataclass(frozen=True)
class Match:
    """For each row of a table: its name, the paths of the pictures that it describes, or the reason for none."""

    names: list[str]
    pictures: list[tuple[str, ...]]
    reasons: list[str | None]

    def rows_by_picture(self) -> dict[str, list[int]]:
        """Return the rows that describe each picture, by its path."""
        rows = defaultdict(list)
        for row, pictures in enumerate(self.pictures):
            for picture in pictures:
                rows[picture].append(row)
        return rows

    def dropped(self) -> dict[str, dict[str, int]]:
        """Return, for each reason, the names in the rows that were dropped for it and how often each occurs."""
        dropped: dict[str, Counter[str]] = defaultdict(Counter)
        for name, reason in zip(self.names, self.reasons, strict=True):
            if reason:
                dropped[reason][name] += 1
        return {reason: dict(sorted(names.items())) for reason, names in sorted(dropped.items())}


def match(names: list[str], index: PictureIndex, digests: Mapping[str, str], folders: list[str] | None = None) -> Match:
    """Match each row's name to pictures. `digests` has the pixel digest of every picture that could be decoded.

    A name that several pictures bear describes all of them if their pixels are equal. Otherwise the row's entry in
    `folders` may settle which is meant.
    """
    found_by_name = {name: index.find(name) for name in dict.fromkeys(names)}
    lost = _names_that_lose(found_by_name)
    pictures_by_row = []
    reasons = []
    for row, name in enumerate(names):
        found = found_by_name[name]
        pictures = tuple(picture for picture in found.pictures if picture in digests)
        reason = lost.get(name, None if pictures else NO_PICTURE)
        if reason is None and len(pictures) > 1 and len({digests[picture] for picture in pictures}) > 1:
            pictures = _settle(pictures, found, index, folders[row] if folders else "")
            reason = None if len(pictures) == 1 else SEVERAL_PICTURES
        pictures_by_row.append(() if reason else pictures)
        reasons.append(reason)
    return Match(names, pictures_by_row, reasons)


def _settle(pictures: tuple[str, ...], found: Found, index: PictureIndex, folder: str) -> tuple[str, ...]:
    """Narrow namesakes down to those in the row's folder or, if it gives none, to the one whose whole path it names."""
    if folder:
        wanted = f"/{name_key(folder.strip('/'))}/"
        return tuple(picture for picture in pictures if wanted in f"/{name_key(picture)}")
    return tuple(picture for picture in pictures if picture.count("/", len(index.root)) == found.tail.count("/"))


def _names_that_lose(found_by_name: dict[str, Found]) -> dict[str, str]:
    """Return the names that resemble a picture's but are some other file's, each with the reason.

    A name may have leading folders or a suffix that its picture lacks. That is harmless if the collection was moved or
    converted, but not if the table also describes files that are missing from it.
    """
    names_by_picture = defaultdict(list)
    for name, found in found_by_name.items():
        for picture in found.pictures:
            names_by_picture[picture].append(name)
    table_knows_folders = any("/" in found.tail for found in found_by_name.values())

    lost = {}
    for picture, names in names_by_picture.items():
        if table_knows_folders and "/" in picture:
            # Other rows have the right folders, so a row with a wrong one is about another file.
            for name in names:
                found = found_by_name[name]
                if found.skipped_folder is not None and "/" not in found.tail:
                    lost[name] = NO_PICTURE
        rivals = [name for name in names if name not in lost]
        if len(rivals) < 2:
            continue
        inexact = [name for name in rivals if not _is_exact(found_by_name[name], picture)]
        if len(inexact) < len(rivals):
            lost |= dict.fromkeys(inexact, NO_PICTURE)
        elif len({found_by_name[name].skipped_folder for name in rivals}) > 1:
            lost |= dict.fromkeys(rivals, SEVERAL_FOLDERS)
    return lost


def _is_exact(found: Found, picture: str) -> bool:
    """Tell whether a name has no folder and no suffix that the picture lacks."""
    has_other_suffix = is_picture(found.tail) and _suffix(found.tail) != _suffix(picture)
    return found.skipped_folder is None and not has_other_suffix


def _suffix(name: str) -> str:
    return name.rpartition(".")[2].lower()
