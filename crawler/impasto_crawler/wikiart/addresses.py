"""From an ArtEmis name, `<artist>_<old image file name>`, to the page of that very painting."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from impasto_crawler.wikiart.pages import Page, file_name

# The `(1)` with which the site told apart image files of the same name.
COPY_NUMBER = re.compile(r"\((\d+)\)$")
UNSAFE_IN_FILE_NAME = re.compile(r"[/\\\x00-\x1f]|^\.")
MAX_NAME_BYTES = 240


@dataclass(frozen=True)
class Work:
    """A painting that the table names. `artist` is spelt as in the site's addresses, and `file` has no extension.

    `namesakes` are the files of the table's other works that differ from this one's by a copy number alone.
    """

    name: str
    artist: str
    file: str
    namesakes: tuple[str, ...] = ()

    @property
    def slug(self) -> str:
        """The file's name without its copy number, which is usually the last part of the page's address."""
        return COPY_NUMBER.sub("", self.file)

    @property
    def is_usable(self) -> bool:
        """Whether the name can be both a page's address and a file's name."""
        has_both_parts = bool(self.artist and self.slug.strip("."))
        is_file_name = not UNSAFE_IN_FILE_NAME.search(self.name) and len(self.name.encode()) <= MAX_NAME_BYTES
        return has_both_parts and is_file_name

    def paths(self) -> list[str]:
        """Return the pages that may show this work, likeliest first. The site tells namesakes apart by -0, -1..."""
        slugs = [self.slug]
        if number := COPY_NUMBER.search(self.file):
            slugs += [self.file, f"{self.slug}-{number[1]}"]
        if self.namesakes:
            slugs += [f"{self.slug}-1", f"{self.slug}-0"]
        return [f"/en/{self.artist}/{quote(slug, safe='()')}" for slug in dict.fromkeys(slugs)]

    def is_shown_on(self, page: Page, path: str) -> bool:
        """Tell whether the page at `path` shows this work.

        An image file of this work's name proves it, and one of a namesake's disproves it. Files get renamed, so
        failing both the page's address decides.
        """
        shown_files = {file_name(url) for url in (page.image_url, page.original_image_url, *page.scans) if url}
        if self.file.lower() in shown_files:
            return True
        if any(namesake.lower() in shown_files for namesake in self.namesakes):
            return False
        slug = unquote(path.rpartition("/")[2])
        return slug == self.file or (slug == self.slug and not self.namesakes)


def parse_works(names: Iterable[str]) -> list[Work]:
    """Return one work for each distinct name, sorted by name."""
    distinct_names = {unicodedata.normalize("NFC", name) for name in names}
    works = [_parse_work(name) for name in sorted(distinct_names)]
    files_by_page = defaultdict(set)
    for work in works:
        files_by_page[work.artist, work.slug].add(work.file)
    return [
        replace(work, namesakes=tuple(sorted(files_by_page[work.artist, work.slug] - {work.file}))) for work in works
    ]


def _parse_work(name: str) -> Work:
    artist, _, file = name.partition("_")
    # Dots, apostrophes, brackets and ArtEmis's garbled accents are all hyphens on the site.
    artist_slug = re.sub(r"[^a-z0-9]+", "-", artist.lower()).strip("-")
    return Work(name, artist_slug, file)
