"""The tables and images of a WikiArt crawl's folder: writing them, and taking them back into a journal."""

from dataclasses import asdict, fields
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from impasto_crawler.journal import Journal
from impasto_crawler.wikiart.outcomes import Outcome
from impasto_crawler.wikiart.pages import Page

TEXT_COLUMNS = ("painting", "title", "painter", "image_url", "original_image_url", "page_path", "image_file")
LIST_COLUMNS = ("styles", "genres", "tags", "rights", "scans", "rivals")
METADATA = pa.schema(
    [(name, pa.string()) for name in TEXT_COLUMNS] + [(name, pa.list_(pa.string())) for name in LIST_COLUMNS]
)
MISSING = pa.schema([("painting", pa.string()), ("reason", pa.string()), ("final", pa.bool_())])


def write_outcomes(outcomes: list[Outcome], journal: Journal[Outcome], folder: Path) -> None:
    """Write metadata.parquet and images/ for the paintings that were found, and missing.parquet for the rest."""
    found_rows = []
    missing_rows = []
    for outcome in outcomes:
        if outcome.missing or outcome.page is None:
            missing_rows.append({"painting": outcome.painting, "reason": outcome.missing, "final": outcome.final})
            continue
        found_rows.append(
            {
                **asdict(outcome.page),
                "painting": outcome.painting,
                "page_path": outcome.path,
                "image_file": outcome.image,
                "rivals": outcome.rivals,
            }
        )
        if outcome.image:
            journal.export_image(outcome.image, folder)
    pq.write_table(pa.Table.from_pylist(found_rows, METADATA), folder / "metadata.parquet")
    pq.write_table(pa.Table.from_pylist(missing_rows, MISSING), folder / "missing.parquet")


def adopt_outcomes(folder: Path, journal: Journal[Outcome]) -> None:
    """Take over all that an earlier crawl found, in case its journal was pruned or left on another machine.

    Paintings that the table no longer names are taken too, so that replacing the folder loses none of them.
    """
    for row in pq.read_table(folder / "metadata.parquet").to_pylist():
        image = Path(row["image_file"]).name if row["image_file"] else None
        if image:
            journal.adopt_image(folder / "images" / image)
        known = journal.get(row["painting"])
        if known is None or known.page is None:
            page = Page(**{field.name: row[field.name] for field in fields(Page)})
            outcome = Outcome(
                painting=row["painting"], rivals=row["rivals"], page=page, path=row["page_path"], image=image
            )
            journal.add(row["painting"], outcome)
