"""Journals that version 0.1.0 wrote resume, and a damaged one gets advice that works.

The files in released/ are from its crawls of loopback sites. The WikiArt one found a_p0, got 404 for a_gone and 403 for
a_p1's image, and was redirected off the site for a_p2. The other saved /red, a red square, and got 404 for /gone.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_core.files import digest
from impasto_crawler.icons.fetching import Fetcher
from sites import PICTURE

RELEASED = Path(__file__).parent / "released"


def test_a_released_wikiart_journal_resumes(site):
    state = Path(f".impasto/crawls/out-{digest(site.url)}")
    (state / "images").mkdir(parents=True)
    (state / "images/a_p0.jpg").write_bytes(PICTURE)
    cut_short = b'\n{"painting": "a_p'
    (state / "journal-v1.jsonl").write_bytes((RELEASED / "journal-v1.jsonl").read_bytes() + cut_short)
    assert site.crawl_paintings(*site.add_paintings(3), "a_gone").found == 3
    assert set(site.requests) == {"/robots.txt", "/images/p1.jpg", "/en/a/p2", "/images/p2.jpg"}


def test_a_released_logo_journal_resumes(crawl_list, monkeypatch):
    state = Path(".impasto/crawls/crawl-images")
    state.mkdir(parents=True)
    database = shutil.copy(RELEASED / "outcomes-v1.sqlite", state)
    with closing(sqlite3.connect(database)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM outcomes ORDER BY name")]
    monkeypatch.setattr(Fetcher, "get", lambda *arguments: pytest.fail("fetched again"))
    rows = crawl_list(*names, kind="images")
    assert list(rows.status) == ["failed", "saved"]
    assert Image.open(Path("crawl/images", rows.image_file[1])).getpixel((0, 0)) == (255, 0, 0)


def test_deleting_a_damaged_journal_loses_nothing_that_the_crawl_holds(site):
    names = site.add_paintings(2)
    site.crawl_paintings(*names)
    (database,) = Path(".impasto").rglob("*.sqlite")
    database.write_bytes(bytes(database.stat().st_size))
    with pytest.raises(ImpastoError, match="Delete that folder"):
        site.crawl_paintings(*names)
    shutil.rmtree(database.parent)
    assert site.crawl_paintings(*names).found == 2
    assert site.requests == []
