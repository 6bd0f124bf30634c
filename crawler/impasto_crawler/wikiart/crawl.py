"""The crawl stage: run the spider on what is still to do, and write the crawl folder."""

import asyncio
import gc
import logging
import shutil
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from threading import Event

import pyarrow as pa
import pyarrow.parquet as pq
from scrapy.crawler import AsyncCrawlerRunner
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, link_or_copy
from impasto_core.folders import CRAWL
from impasto_core.inputs.artemis import read_artemis
from impasto_core.signals import stop_request
from impasto_core.state import exclusive
from impasto_crawler.politeness import scrapy_settings
from impasto_crawler.sample.catalogue import catalogue, write_annotations
from impasto_crawler.sample.site import serve
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart.addresses import Work, works
from impasto_crawler.wikiart.journal import Journal, Outcome
from impasto_crawler.wikiart.pages import Page
from impasto_crawler.wikiart.spider import WikiArtSpider

TEXTS = ("painting", "title", "painter", "image_url", "original_image_url", "page_path", "image_file")
LISTS = ("styles", "genres", "tags", "rights", "scans", "rivals")
METADATA = pa.schema([*((name, pa.string()) for name in TEXTS), *((name, pa.list_(pa.string())) for name in LISTS)])
MISSING = pa.schema([("painting", pa.string()), ("reason", pa.string()), ("final", pa.bool_())])


@dataclass(frozen=True)
class Tally:
    """Every painting is found, or missing for a reason."""

    found: int
    missing: dict[str, int]

    def __str__(self) -> str:
        reasons = "".join(f"\n  {count:,} missing: {reason}" for reason, count in self.missing.items())
        return f"Found {self.found:,} of {self.found + sum(self.missing.values()):,} paintings.{reasons}"


def crawl_wikiart(settings: CrawlSettings, out: Path) -> Tally:
    """Crawl the paintings of an ArtEmis table. A rerun fetches only what is new or may have passed."""
    if settings.artemis is None:
        raise ImpastoError("Give the ArtEmis table with --artemis, or as crawl.artemis in params.yaml.")
    site = settings.base_url.rstrip("/")
    with CRAWL.claim(out), exclusive("crawls", f"{out.absolute().name}-{digest(site)}") as state:
        return _crawl(settings, settings.artemis, Journal(state), out, site)


def crawl_sample(settings: CrawlSettings, out: Path) -> Tally:
    """Serve the synthetic gallery on loopback, and crawl it as if it were WikiArt."""
    paintings = catalogue(settings.paintings, settings.seed)
    with CRAWL.claim(out), tempfile.TemporaryDirectory() as scratch, serve(paintings) as base_url:
        table = Path(scratch, "artemis.csv")
        write_annotations(paintings, table)
        return _crawl(settings.model_copy(update={"base_url": base_url}), table, Journal(Path(scratch)), out, None)


def _crawl(settings: CrawlSettings, table: Path, journal: Journal, out: Path, site: str | None) -> Tally:
    """`site` is None for the synthetic gallery."""
    wanted = works(filter(None, read_artemis(table).strings("painting")))
    if not wanted:
        raise ImpastoError(f"{table} names no paintings.")
    if site and CRAWL.holds(out) and CRAWL.read_header(out)["site"] == site:
        _adopt(out, wanted, journal)
    todo = [work for work in wanted if (known := journal.get(work, settings.images)).missing and not known.final]
    # Paintings that failed before go last, so that a run of them cannot stop every crawl at the same place.
    todo.sort(key=lambda work: "not tried" not in str(journal.get(work, settings.images).missing))
    gave_up = _run_spider(todo, journal, settings, len(wanted)) if todo else None
    outcomes = [journal.get(work, settings.images) for work in wanted]
    reasons = Counter(outcome.missing for outcome in outcomes if outcome.missing)
    tally = Tally(len(outcomes) - reasons.total(), dict(sorted(reasons.items())))
    problem = _problem(outcomes, gave_up, settings)
    # A failed crawl shows what it has, but never in place of one that succeeded.
    if not (problem and CRAWL.holds(out) and CRAWL.read_header(out)["complete"]):
        with CRAWL.write(out) as folder:
            _write(outcomes, journal, folder)
            if site is None:
                shutil.copyfile(table, folder / "artemis.csv")
            CRAWL.write_header(
                folder, {"complete": not problem, "synthetic": site is None, "site": site, **asdict(tally)}
            )
    if problem:
        raise ImpastoError(f"{problem}\n{tally}")
    return tally


def _run_spider(todo: list[Work], journal: Journal, settings: CrawlSettings, total: int) -> str | None:
    # Each failure is reported as a painting's reason.
    logging.getLogger("scrapy").setLevel(logging.CRITICAL)

    async def run(progress: tqdm, stop: Event) -> WikiArtSpider:
        runner = AsyncCrawlerRunner(scrapy_settings(settings.base_url, settings.delay_seconds))
        crawler = runner.create_crawler(WikiArtSpider)
        await runner.crawl(crawler, todo, journal, settings, progress.update, stop)
        # Scrapy's responses have finalisers that need the event loop.
        gc.collect()
        assert isinstance(crawler.spider, WikiArtSpider)
        return crawler.spider

    progress = tqdm(desc="Crawling", total=total, initial=total - len(todo), unit=" paintings", disable=None)
    # Scrapy would swallow a cancellation, and the crawl would seem to have ended.
    with progress, stop_request() as stop:
        spider = asyncio.run(run(progress, stop))
    if stop.is_set():
        logging.getLogger("impasto").warning("Stopped. The same command resumes.")
        raise KeyboardInterrupt
    if spider.crash:
        raise spider.crash
    return spider.gave_up


def _problem(outcomes: list[Outcome], gave_up: str | None, settings: CrawlSettings) -> str | None:
    pages = [outcome.page for outcome in outcomes if outcome.page and not outcome.missing]
    if gave_up:
        return f"The crawl stopped because {gave_up}. Run the same command later; it resumes."
    if not pages or 1 - len(pages) / len(outcomes) > settings.max_missing:
        return (
            f"Too many paintings are missing (crawl.max_missing is {settings.max_missing}). "
            "Check the table and the address; a rerun tries again what may have passed."
        )
    if len(pages) >= 20 and not any(page.styles for page in pages):
        return "No page names a style, so the site's layout has probably changed. Upgrade Impasto."
    return None


def _write(outcomes: list[Outcome], journal: Journal, folder: Path) -> None:
    found, missing = [], []
    for outcome in outcomes:
        if outcome.missing or not outcome.page:
            missing.append({"painting": outcome.painting, "reason": outcome.missing, "final": outcome.final})
            continue
        own = {"painting": outcome.painting, "page_path": outcome.path, "image_file": outcome.image}
        found.append(asdict(outcome.page) | own | {"rivals": outcome.rivals})
        if outcome.image:
            (folder / "images").mkdir(exist_ok=True)
            link_or_copy(journal.images / outcome.image, folder / "images" / outcome.image)
    pq.write_table(pa.Table.from_pylist(found, METADATA), folder / "metadata.parquet")
    pq.write_table(pa.Table.from_pylist(missing, MISSING), folder / "missing.parquet")


def _adopt(out: Path, wanted: list[Work], journal: Journal) -> None:
    """Take over what an earlier crawl found, where the resume state was pruned or left on another machine."""
    rows = {row["painting"]: row for row in pq.read_table(out / "metadata.parquet").to_pylist()}
    for work in wanted:
        row = rows.get(work.name)
        if not row or tuple(row["rivals"]) != work.rivals or journal.get(work, images=False).page:
            continue
        image = row["image_file"] and Path(row["image_file"]).name
        if image and (out / "images" / image).exists() and not (journal.images / image).exists():
            link_or_copy(out / "images" / image, journal.images / image)
        page = Page(**{field.name: row[field.name] for field in fields(Page)})
        journal.add(Outcome(painting=work.name, rivals=work.rivals, page=page, path=row["page_path"], image=image))
