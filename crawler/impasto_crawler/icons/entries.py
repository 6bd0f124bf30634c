"""A list's entries in a temporary database, so that memory does not grow with a list of a million sites."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

from impasto_crawler.icons.lists import Entry

SCHEMA = """
CREATE TABLE entries (name TEXT PRIMARY KEY, urls TEXT, host TEXT, is_sensitive INTEGER);
CREATE INDEX hosts ON entries (host);
CREATE TABLE queue (name TEXT, priority INTEGER);
"""
# An entry that is listed twice is kept once, and is sensitive if either line says so.
ADD_ENTRY = """
INSERT INTO entries VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET is_sensitive = is_sensitive OR excluded.is_sensitive
"""


class EntryList:
    """The distinct entries of a list, in its order. `lines` counts the repeated ones too. Close it after use."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        # An empty name gives a database that spills to a temporary file once it outgrows its cache.
        self._database = sqlite3.connect("")
        self._database.executescript(SCHEMA)
        rows = ((entry.name, json.dumps(entry.urls), entry.host, entry.is_sensitive) for entry in entries)
        self.lines = self._database.executemany(ADD_ENTRY, rows).rowcount

    def close(self) -> None:
        """Delete the database."""
        self._database.close()

    def __len__(self) -> int:
        return self._database.execute("SELECT count(*) FROM entries").fetchone()[0]

    def __iter__(self) -> Iterator[Entry]:
        return self._select("entries ORDER BY rowid")

    def names_host(self, host: str) -> bool:
        """Tell whether an entry is on `host`, which makes it one that the user asked for."""
        return self._database.execute("SELECT 1 FROM entries WHERE host = ?", [host]).fetchone() is not None

    def enqueue(self, priorities: Iterable[tuple[str, int]]) -> int:
        """Queue the entries of the given names, each with its priority, and return their number."""
        return self._database.executemany("INSERT INTO queue VALUES (?, ?)", priorities).rowcount

    def queued(self) -> Iterator[Entry]:
        """Yield the queued entries, lowest priority number first and otherwise in the list's order."""
        return self._select("queue JOIN entries USING (name) ORDER BY priority, queue.rowid")

    def _select(self, source: str) -> Iterator[Entry]:
        for name, urls, is_sensitive in self._database.execute(f"SELECT name, urls, is_sensitive FROM {source}"):
            yield Entry(name, tuple(json.loads(urls)), bool(is_sensitive))
