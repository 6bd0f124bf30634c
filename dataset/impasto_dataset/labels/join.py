"""Matching the rows of a table to the pictures that were decoded."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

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

    def decoded(found: Found) -> tuple[str, ...]:
        return tuple(picture for picture in found.pictures if picture in digests)

    @cache
    def namesakes_differ(name: str) -> bool:
        return len({digests[picture] for picture in decoded(found_by_name[name])}) > 1

    @cache
    def outcome(name: str, folder: str) -> tuple[tuple[str, ...], str | None]:
        if name in lost:
            return (), lost[name]
        found = found_by_name[name]
        if not namesakes_differ(name):
            pictures = decoded(found)
            return pictures, None if pictures else NO_PICTURE
        pictures = decoded(_settle(name, folder, index))
        return (pictures, None) if len(pictures) == 1 else ((), SEVERAL_PICTURES)

    outcomes = [outcome(name, folders[row] if folders else "") for row, name in enumerate(names)]
    return Match(names, pictures=[pictures for pictures, _ in outcomes], reasons=[reason for _, reason in outcomes])


def _settle(name: str, folder: str, index: PictureIndex) -> Found:
    """Narrow namesakes down to those in the row's folder or, if it gives none, to the one whose whole path it names."""
    found = index.find(name)
    if not folder:
        depth = found.tail.count("/")
        return Found(tuple(picture for picture in found.pictures if index.depth(picture) == depth))
    directly_inside = index.find(f"{folder}/{name}")
    if directly_inside.pictures and directly_inside.skipped_folder is None:
        return directly_inside
    # The folder may lie further up, as a split does above the classes.
    wanted = f"/{name_key(folder.strip('/'))}/"
    return Found(tuple(picture for picture in found.pictures if wanted in f"/{name_key(picture)}"))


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
