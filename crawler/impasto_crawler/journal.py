"""A crawl's resume state: what became of each entry of its list, and the pictures fetched so far."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from impasto_core.errors import ImpastoError
from impasto_core.files import link_or_copy
from impasto_core.settings import Settings

Outcome = TypeVar("Outcome", bound=Settings)

# The file's name gives the format's version. Each crawler's `outcomes` module imports its own version 1.
DATABASE = "journal-v2.sqlite"
SCHEMA = """
-- One process uses the file, so the log needs no shared memory, which network file systems lack.
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS outcomes (name TEXT PRIMARY KEY, outcome TEXT);
"""


class Journal(Generic[Outcome]):
    """Outcomes by name in SQLite, so that memory does not grow with the list, and pictures as files beside them.

    Each outcome is committed as it is added, so a kill loses only the entries that were being fetched. Store a picture
    before the outcome that names it. The crawl folder shares these pictures through hard links.
    """

    def __init__(self, folder: Path, database: sqlite3.Connection, outcome_type: type[Outcome]) -> None:
        self.folder = folder
        self._database = database
        self._outcome_type = outcome_type
        self._images = folder / "images"
        self._images.mkdir(exist_ok=True)
        database.executescript(SCHEMA)

    def get(self, name: str) -> Outcome | None:
        """Return the latest outcome of the entry `name`, or None if it has not been tried."""
        row = self._database.execute("SELECT outcome FROM outcomes WHERE name = ?", [name]).fetchone()
        return None if row is None else self._outcome_type.model_validate_json(row[0])

    def add(self, name: str, outcome: Outcome) -> None:
        """Record the outcome of the entry `name`, in place of any earlier one."""
        text = outcome.model_dump_json(exclude_defaults=True)
        self._database.execute("REPLACE INTO outcomes VALUES (?, ?)", [name, text])

    def has_image(self, file_name: str) -> bool:
        """Tell whether a picture is stored. An empty file, which a power cut can leave, does not count."""
        return _is_filled(self._images / file_name)

    def store_image(self, file_name: str, data: bytes) -> None:
        """Store a picture that was just fetched."""
        path = self._images / file_name
        path.unlink(missing_ok=True)  # Writing in place would also change a crawl folder that links to it.
        path.write_bytes(data)

    def adopt_image(self, source: Path) -> None:
        """Take over a picture of a crawl folder, unless the journal has one of that name."""
        if _is_filled(source) and not self.has_image(source.name):
            (self._images / source.name).unlink(missing_ok=True)
            link_or_copy(source, self._images / source.name)

    def export_image(self, file_name: str, crawl_folder: Path) -> None:
        """Put a stored picture into the `images/` of a new crawl folder."""
        (crawl_folder / "images").mkdir(exist_ok=True)
        link_or_copy(self._images / file_name, crawl_folder / "images" / file_name)


@contextmanager
def open_journal(folder: Path, outcome_type: type[Outcome]) -> Iterator[Journal[Outcome]]:
    """Yield the journal in `folder`, which no other process may use meanwhile."""
    try:
        with closing(sqlite3.connect(folder / DATABASE, isolation_level=None)) as database:
            yield Journal(folder, database, outcome_type)
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError):
            advice = "Check that the disk has space; the same command then goes on."
        else:
            advice = "Delete that folder; the next run takes over what its output folder holds."
        raise ImpastoError(f"The crawl's state in {folder} cannot be used: {error}. {advice}") from None


def _is_filled(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
