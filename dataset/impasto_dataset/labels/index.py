"""Finding the pictures that a name in a table stands for."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from impasto_dataset.readers.sources import common_folder, is_picture, normal_path

URL = re.compile(r"\w+://[^/?#]*(?P<path>[^?#]*)")
# WikiArt names a reduced copy by adding to the name of the original, as in a.jpg!Large.jpg.
SIZE_SUFFIX = re.compile(r"(?<=\w)![^/]*$")
LEADING_MINUS = re.compile(r"(?<![^/])-(?=\d)")
# A spreadsheet turns the name 007 into 7, and pandas may turn it into 7.0.
PADDED_NUMBER = re.compile(r"(?<![^/])0*(\d+?)(\.0+)?$")
MAX_NAME_LENGTH = 4096


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if is_picture(name) else name


def _loose(name: str) -> str:
    """Return a name without its suffix, case, Unicode form and kinds of separator."""
    # Some of ArtEmis's names hide soft hyphens, which editors drop.
    text = unicodedata.normalize("NFKC", _stem(name)).casefold().replace("\xad", "")
    text = LEADING_MINUS.sub("\u2212", text)
    return "-".join(text.replace("_", " ").replace("-", " ").split())


def _unpadded(name: str) -> str:
    text = _loose(name)
    return PADDED_NUMBER.sub(r"\1", text) if text[-1:].isdigit() else text


# Ever more forgiving spellings of a name. The first under which a picture is found wins.
SPELLINGS: tuple[Callable[[str], str], ...] = (str, _stem, _loose, _unpadded)


def _tails(path: str) -> Iterator[str]:
    """Yield a/b/c, b/c and c for the path a/b/c."""
    while path:
        yield path
        path = path.partition("/")[2]


def _paths_in(name: str) -> list[str]:
    """Return the paths that a name may stand for. A downloader may or may not have decoded a URL's last part."""
    url = URL.match(name)
    if not url:
        return [normal_path(name)]
    return [
        normal_path(path) for path in (SIZE_SUFFIX.sub("", unquote(url["path"])), unquote(url["path"]), url["path"])
    ]


@dataclass(frozen=True)
class Found:
    """The `pictures` whose paths end in `tail`, which is the end of a name.

    `skipped_folder` is the folder before `tail` in the name, if it has one: no such picture lies in it.
    """

    pictures: tuple[str, ...] = ()
    tail: str = ""
    skipped_folder: str | None = None


class PictureIndex:
    """Finds pictures by the longest end of a path that they share with a name, trying exact spellings first."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(paths)
        self.root = common_folder(self.paths)
        self._found: dict[str, Found] = {}
        self._by_tail: dict[Callable[[str], str], dict[str, list[str]]] = {}

    def within(self, folder: str) -> "PictureIndex":
        """Return the index of the pictures under `folder`, which ends in a slash. If it has none, return this one."""
        if not folder:
            return self
        start = bisect_left(self.paths, folder)
        end = bisect_left(self.paths, folder + chr(0x10FFFF))
        return PictureIndex(self.paths[start:end]) if end > start else self

    def could_name(self, name: str) -> bool:
        """Tell quickly whether `find` might find anything, by looking at the last part of the name alone."""
        if not name or len(name) > MAX_NAME_LENGTH:
            return False
        if name in self._stems:
            return True
        last_parts = (path.rpartition("/")[2] for path in _paths_in(name))
        return any(_stem(part) in self._stems or _unpadded(part) in self._loose_stems for part in last_parts)

    def find(self, name: str) -> Found:
        """Return the pictures that a path, a file name, a stem or a URL stands for."""
        if name not in self._found:
            self._found[name] = self._search(name) if self.could_name(name) else Found()
        return self._found[name]

    def depth(self, picture: str) -> int:
        """Return how many folders lie between a picture and the one that holds them all."""
        return picture.count("/", len(self.root))

    @cached_property
    def _stems(self) -> set[str]:
        return {_stem(path.rpartition("/")[2]) for path in self.paths}

    @cached_property
    def _loose_stems(self) -> set[str]:
        return {_unpadded(path.rpartition("/")[2]) for path in self.paths}

    def _search(self, name: str) -> Found:
        is_url = URL.match(name) is not None
        for path in _paths_in(name):
            skipped_folder = None
            for tail in _tails(path):
                for spell in SPELLINGS:
                    pictures = self._ending_in(tail, spell)
                    if skipped_folder is not None and not is_url:
                        # The name's leading folders may be the source's own, but cats/1 is not dogs/1.
                        pictures = [picture for picture in pictures if self.depth(picture) <= tail.count("/")]
                    if pictures:
                        return Found(tuple(pictures), tail, skipped_folder)
                skipped_folder = tail.partition("/")[0]
        return Found()

    def _ending_in(self, tail: str, spell: Callable[[str], str]) -> list[str]:
        if spell not in self._by_tail:
            by_tail = self._by_tail[spell] = {}
            for path in self.paths:
                for picture_tail in _tails(spell(path)):
                    by_tail.setdefault(picture_tail, []).append(path)
        return self._by_tail[spell].get(spell(tail), [])
