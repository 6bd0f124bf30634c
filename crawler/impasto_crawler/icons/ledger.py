"""A logo crawl's resume state, in SQLite, so that memory does not grow with the list."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from yarl import URL

from impasto_core.files import digest
from impasto_crawler.icons.finding import FAILED, SAVED, SENSITIVE, Outcome
from impasto_crawler.icons.lists import Entry

ROWS = 10_000
SITES = pa.schema(
    [
        *((name, pa.string()) for name in ("site", "status", "reason", "url")),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("image_file", pa.string()),
    ]
)
TABLES = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS outcomes (name PRIMARY KEY, status, reason, final, url, width, height, png);
CREATE TEMP TABLE entries (name PRIMARY KEY, urls, host, sensitive);
"""
# What the list says now counts, whatever was fetched before.
CURRENT = f"""
CREATE INDEX hosts ON entries (host);
CREATE TEMP VIEW current AS SELECT entries.rowid AS position, name, urls, final, url, width, height, png,
  CASE WHEN sensitive THEN '{SENSITIVE}' WHEN host IS NULL THEN '{FAILED}' ELSE status END AS status,
  CASE WHEN sensitive THEN '' WHEN host IS NULL THEN 'the line names no address' ELSE reason END AS reason,
  sensitive OR host IS NULL AS is_skipped
FROM entries LEFT JOIN outcomes USING (name);
"""


class Ledger:
    def __init__(self, folder: Path, entries: Iterable[Entry]) -> None:
        self._db = sqlite3.connect(folder / "outcomes-v1.sqlite", isolation_level=None)
        self._db.executescript(TABLES)
        rows = (
            (e.name, json.dumps(e.urls), URL(e.urls[0]).raw_host if e.urls else None, e.is_sensitive) for e in entries
        )
        self._db.execute("BEGIN")
        merge = "ON CONFLICT DO UPDATE SET sensitive = sensitive OR excluded.sensitive"
        self.listed = self._db.executemany(f"INSERT INTO entries VALUES (?, ?, ?, ?) {merge}", rows).rowcount
        self._db.executescript(CURRENT)

    def close(self) -> None:
        self._db.close()

    def count(self, where: str = "1") -> int:
        return self._db.execute(f"SELECT count(*) FROM current WHERE {where}").fetchone()[0]

    def is_listed(self, host: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM entries WHERE host = ? LIMIT 1", [host]).fetchone())

    def open_entries(self) -> tuple[int, Iterator[Entry]]:
        """Those not tried, and then those whose failure may have passed."""
        wanted = "NOT is_skipped AND NOT coalesce(final, 0) ORDER BY final, position"
        self._db.execute(f"CREATE TEMP TABLE open AS SELECT name, urls FROM current WHERE {wanted}")
        count = self._db.execute("SELECT count(*) FROM open").fetchone()[0]

        def each() -> Iterator[Entry]:
            for start in range(0, count, ROWS):
                some = self._db.execute("SELECT * FROM open WHERE rowid > ? LIMIT ?", [start, ROWS]).fetchall()
                yield from (Entry(name, tuple(json.loads(urls))) for name, urls in some)

        return count, each()

    def add(self, entry: Entry, outcome: Outcome) -> None:
        self._db.execute("REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [entry.name, *astuple(outcome)])

    def adopt(self, out: Path) -> None:
        """Take over an earlier crawl's pictures, where the resume state was pruned or left on another machine."""
        for batch in pq.ParquetFile(out / "sites.parquet").iter_batches():
            for row in batch.to_pylist():
                file = out / "images" / Path(row["image_file"] or "none").name
                if (
                    not self._db.execute("SELECT 1 FROM outcomes WHERE name = ?", [row["site"]]).fetchone()
                    and file.exists()
                ):
                    saved = Outcome(SAVED, "", True, row["url"], row["width"], row["height"], file.read_bytes())
                    self.add(Entry(row["site"], ()), saved)

    def reasons(self) -> list[tuple[str, str, int]]:
        return self._db.execute("SELECT status, reason, count(*) FROM current GROUP BY 1, 2 ORDER BY 3 DESC").fetchall()

    def sides(self) -> dict[int, int]:
        return dict(self._db.execute("SELECT width, count(*) FROM current WHERE status = ? GROUP BY 1", [SAVED]))

    def write(self, folder: Path) -> None:
        """sites.parquet has a row for each entry, and images/ a file for each saved one."""
        (folder / "images").mkdir()
        rows = self._db.execute("SELECT name, status, reason, url, width, height, png FROM current ORDER BY position")
        with pq.ParquetWriter(folder / "sites.parquet", SITES) as writer:
            some = []
            for *row, png in rows:
                if file := _file_name(row[0]) if row[1] == SAVED else None:
                    (folder / "images" / file).write_bytes(png)
                some.append(dict(zip(SITES.names, [*row, file], strict=True)))
                if len(some) == ROWS:
                    writer.write_table(pa.Table.from_pylist(some, SITES))
                    some = []
            writer.write_table(pa.Table.from_pylist(some, SITES))


def _file_name(name: str) -> str:
    """A plain domain names its file. Anything else is made safe and unique, whatever the file system."""
    if re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)\.)[a-z\d][a-z\d.-]{0,200}", name):
        return f"{name}.png"
    words = re.sub(r"[^a-z\d]+", "-", name.lower().partition("://")[2] or name.lower())
    return f"{words[-80:].strip('-')}_{digest(name)}.png"
