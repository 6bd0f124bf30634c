"""From an ArtEmis name, `<artist>_<old image file name>`, to the page of that very painting."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote, unquote

from impasto_crawler.wikiart.pages import Page, file_name

COPY_NUMBER = re.compile(r"\((\d+)\)$")


@dataclass(frozen=True)
class Work:
    """`rivals` are the files of the table's other works that differ from this one by `(n)` alone."""

    name: str
    artist: str
    file: str
    rivals: tuple[str, ...] = ()

    @property
    def slug(self) -> str:
        return COPY_NUMBER.sub("", self.file)

    @property
    def is_usable(self) -> bool:
        """Whether the name can be a page's address and a file's name."""
        is_file_name = not re.search(r"[/\\\x00-\x1f]|^\.", self.name) and len(self.name.encode()) <= 240
        return bool(self.artist and self.slug.strip(".")) and is_file_name

    def paths(self) -> list[str]:
        """Pages that may show this work, likeliest first. The site tells namesakes apart by -0, -1 and so on."""
        slugs = [self.slug]
        if number := COPY_NUMBER.search(self.file):
            slugs += [self.file, f"{self.slug}-{number[1]}"]
        if self.rivals:
            slugs += [f"{self.slug}-1", f"{self.slug}-0"]
        return [f"/en/{self.artist}/{quote(slug, safe='()')}" for slug in dict.fromkeys(slugs)]

    def is_shown_on(self, page: Page, path: str) -> bool:
        """An image file of this name proves it. Files get renamed, so the page's address can do too."""
        files = {file_name(url) for url in (page.image_url, page.original_image_url, *page.scans) if url}
        slug = unquote(path.rpartition("/")[2])
        if self.file.lower() in files:
            return True
        if files & {rival.lower() for rival in self.rivals}:
            return False
        return slug == self.file or (slug == self.slug and not self.rivals)


def works(names: Iterable[str]) -> list[Work]:
    """One work for each distinct name, sorted."""
    alone = []
    for name in sorted({unicodedata.normalize("NFC", name) for name in names}):
        artist, _, file = name.partition("_")
        # Dots, apostrophes, brackets and ArtEmis's garbled accents are all hyphens on the site.
        alone.append(Work(name, re.sub(r"[^a-z0-9]+", "-", artist.lower()).strip("-"), file))
    namesakes = defaultdict(set)
    for work in alone:
        namesakes[work.artist, work.slug].add(work.file)
    return [Work(w.name, w.artist, w.file, tuple(sorted(namesakes[w.artist, w.slug] - {w.file}))) for w in alone]
