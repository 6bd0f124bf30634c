"""The crawl of WikiArt: run the spider on what is still to do, judge the result, and write the crawl folder."""

import asyncio
import gc
import logging
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from scrapy.crawler import AsyncCrawlerRunner
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.files import digest
from impasto_core.folders import CRAWL
from impasto_core.inputs.artemis import read_artemis
from impasto_core.state import exclusive
from impasto_crawler.journal import Journal, open_journal
from impasto_crawler.output import claim_crawl, earlier_header, interruptible, write_header
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart.addresses import Work, parse_works
from impasto_crawler.wikiart.client import scrapy_settings
from impasto_crawler.wikiart.folder import adopt_outcomes, write_outcomes
from impasto_crawler.wikiart.outcomes import IMAGE_NOT_TRIED, NOT_TRIED, Outcome, current_outcome, migrate_version_1
from impasto_crawler.wikiart.spider import WikiArtSpider

# Among this many real pages, some name a style.
MIN_PAGES_TO_JUDGE_LAYOUT = 20


@dataclass(frozen=True)
class Tally:
    """How many paintings were found, and how many are missing for each reason."""

    found: int
    missing: dict[str, int]

    def __str__(self) -> str:
        total = self.found + sum(self.missing.values())
        lines = [f"Found {self.found:,} of {total:,} paintings."]
        lines += [f"  {count:,} missing: {reason}" for reason, count in self.missing.items()]
        return "\n".join(lines)


def crawl_wikiart(settings: CrawlSettings, out: Path) -> Tally:
    """Crawl the paintings of an ArtEmis table. A rerun fetches only what is new, or failed in a way that may pass."""
    if settings.artemis is None:
        raise ImpastoError("Give the ArtEmis table with --artemis, or as crawl.artemis in params.yaml.")
    site = settings.base_url.rstrip("/")
    with (
        claim_crawl(out, site, settings.artemis),
        exclusive("crawls", f"{out.absolute().name}-{digest(site)}") as state,
        open_journal(state, Outcome) as journal,
    ):
        migrate_version_1(journal)
        earlier = earlier_header(out)
        if earlier and earlier["site"] == site:
            adopt_outcomes(out, journal)
        return crawl_table(settings, settings.artemis, journal, out, site)


def crawl_table(settings: CrawlSettings, table: Path, journal: Journal[Outcome], out: Path, site: str | None) -> Tally:
    """Crawl the paintings that `table` names into the claimed folder `out`.

    `site` is None for the synthetic gallery, whose folder also gets the table.
    """
    works = parse_works(name for name in read_artemis(table).strings("painting") if name)
    if not works:
        raise ImpastoError(f"{table} names no paintings.")
    todo = _still_to_do(works, journal, settings.images)
    gave_up = _run_spider(todo, journal, settings, total=len(works)) if todo else None

    outcomes = [current_outcome(journal, work, settings.images) for work in works]
    reasons = Counter(outcome.missing for outcome in outcomes if outcome.missing)
    tally = Tally(found=len(outcomes) - reasons.total(), missing=dict(sorted(reasons.items())))
    failure = _explain_failure(outcomes, gave_up, settings)

    # A failed crawl shows what it has, but never in place of one that succeeded.
    earlier = earlier_header(out)
    if failure is None or earlier is None or not earlier["complete"]:
        with CRAWL.write(out) as folder:
            write_outcomes(outcomes, journal, folder)
            if site is None:
                shutil.copyfile(table, folder / "artemis.csv")
            write_header(folder, site, complete=failure is None, found=tally.found, missing=tally.missing)
    if failure:
        raise ImpastoError(f"{failure}\n{tally}")
    return tally


def _still_to_do(works: list[Work], journal: Journal[Outcome], needs_images: bool) -> list[Work]:
    """Return the works to fetch. Those that failed before go last, so that they cannot stop every run early."""
    untried = []
    failed = []
    for work in works:
        outcome = current_outcome(journal, work, needs_images)
        if outcome.missing in (NOT_TRIED, IMAGE_NOT_TRIED):
            untried.append(work)
        elif outcome.missing and not outcome.final:
            failed.append(work)
    return untried + failed


def _run_spider(todo: list[Work], journal: Journal[Outcome], settings: CrawlSettings, total: int) -> str | None:
    """Fetch the works of `todo`, and return why the spider gave up, if it did."""
    # Each failure is reported as a painting's reason, so Scrapy's log would only repeat it.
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
    with interruptible() as stop, progress:
        spider = asyncio.run(run(progress, stop))
    if spider.crash:
        raise spider.crash
    return spider.client.gave_up


def _explain_failure(outcomes: list[Outcome], gave_up: str | None, settings: CrawlSettings) -> str | None:
    """Return why the crawl counts as failed, or None if it succeeded."""
    if gave_up:
        return f"The crawl stopped because {gave_up}. Run the same command later; it resumes."
    pages = [outcome.page for outcome in outcomes if outcome.page and not outcome.missing]
    missing_share = 1 - len(pages) / len(outcomes)
    if not pages or missing_share > settings.max_missing:
        return (
            f"Too many paintings are missing (crawl.max_missing is {settings.max_missing}). "
            "Check the table and the address; a rerun tries again what may have passed."
        )
    if len(pages) >= MIN_PAGES_TO_JUDGE_LAYOUT and not any(page.styles for page in pages):
        return "No page names a style, so the site's layout has probably changed. Upgrade Impasto."
    return None
