"""What became of each entry of a logo crawl's list, as the journal records it."""

import re
import sqlite3
from contextlib import closing
from typing import Final, Literal

from pydantic import Field

from impasto_core.files import digest
from impasto_core.settings import Settings
from impasto_crawler.icons.lists import Entry
from impasto_crawler.journal import Journal

Status = Literal["saved", "non-square", "unreadable", "failed", "sensitive"]
SAVED: Final = "saved"
NOT_SQUARE: Final = "non-square"
UNREADABLE: Final = "unreadable"
FAILED: Final = "failed"
SENSITIVE: Final = "sensitive"
BEST_TO_WORST = (SAVED, NOT_SQUARE, UNREADABLE, FAILED, SENSITIVE)

# Windows reserves the names in the first group for devices.
PLAIN_DOMAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\.)[a-z\d][a-z\d.-]{0,200}")


class Outcome(Settings):
    """What became of an entry. The next run tries it again unless that is `final`.

    `png` is a picture that was just fetched, at its own size. The journal keeps it as a file, not in the outcome.
    """

    status: Status
    reason: str = ""
    final: bool = True
    url: str | None = None
    width: int | None = None
    height: int | None = None
    png: bytes | None = Field(default=None, exclude=True)


def record(journal: Journal[Outcome], name: str, outcome: Outcome) -> None:
    """Add an outcome to the journal, with its picture if it has one."""
    if outcome.png is not None:
        journal.store_image(image_file_name(name), outcome.png)
    journal.add(name, outcome)


def current_outcome(journal: Journal[Outcome], entry: Entry) -> Outcome | None:
    """Return what is known of `entry`, or None if it must be fetched. What the list says now comes first."""
    if entry.is_sensitive:
        return Outcome(status=SENSITIVE)
    if not entry.urls:
        return Outcome(status=FAILED, reason="the line names no address")
    outcome = journal.get(entry.name)
    if outcome and outcome.status == SAVED and not journal.has_image(image_file_name(entry.name)):
        return None
    return outcome


def image_file_name(name: str) -> str:
    """Return the file name for an entry's picture: a plain domain, or else one that is safe and unique everywhere."""
    if PLAIN_DOMAIN.fullmatch(name):
        return f"{name}.png"
    without_scheme = name.partition("://")[2] or name
    words = re.sub(r"[^a-z\d]+", "-", without_scheme.lower())
    return f"{words[-80:].strip('-')}_{digest(name)}.png"


def migrate_version_1(journal: Journal[Outcome]) -> None:
    """Move into the journal the outcomes and pictures that version 1 kept in a database of its own."""
    path = journal.folder / "outcomes-v1.sqlite"
    if not path.exists():
        return
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        for row in database.execute("SELECT * FROM outcomes"):
            values = dict(row)
            name = values.pop("name")
            record(journal, name, Outcome.model_validate(values))
    path.unlink()
