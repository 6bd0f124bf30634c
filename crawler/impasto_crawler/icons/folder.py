"""The table and images of a logo crawl's folder: writing them, and taking them back into a journal."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from impasto_crawler.icons.outcomes import SAVED, Outcome, image_file_name
from impasto_crawler.journal import Journal

ROWS_AT_A_TIME = 10_000
SITES = pa.schema(
    [
        ("site", pa.string()),
        ("status", pa.string()),
        ("reason", pa.string()),
        ("url", pa.string()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("image_file", pa.string()),
    ]
)


def write_outcomes(outcomes: Iterable[tuple[str, Outcome]], journal: Journal[Outcome], folder: Path) -> None:
    """Write sites.parquet, with a row for each entry's name and outcome, and images/, with each saved picture."""
    remaining = iter(outcomes)
    with pq.ParquetWriter(folder / "sites.parquet", SITES) as writer:
        while batch := list(islice(remaining, ROWS_AT_A_TIME)):
            rows = []
            for name, outcome in batch:
                image = image_file_name(name) if outcome.status == SAVED else None
                if image:
                    journal.export_image(image, folder)
                rows.append({**outcome.model_dump(), "site": name, "image_file": image})
            writer.write_table(pa.Table.from_pylist(rows, SITES))


def adopt_outcomes(folder: Path, journal: Journal[Outcome]) -> None:
    """Take over an earlier crawl's pictures, in case its journal was pruned or left on another machine."""
    for batch in pq.ParquetFile(folder / "sites.parquet").iter_batches(ROWS_AT_A_TIME):
        for row in batch.to_pylist():
            if row["status"] != SAVED:
                continue
            journal.adopt_image(folder / "images" / image_file_name(row["site"]))
            if journal.get(row["site"]) is None:
                outcome = Outcome(status=SAVED, url=row["url"], width=row["width"], height=row["height"])
                journal.add(row["site"], outcome)
