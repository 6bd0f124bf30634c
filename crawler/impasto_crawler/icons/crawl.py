"""Crawling a list of sites for their icons, or a list of addresses for their pictures."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL
from impasto_core.formats import Header
from impasto_core.state import exclusive
from impasto_crawler.icons.entries import EntryList
from impasto_crawler.icons.finding import listed_picture, site_icon
from impasto_crawler.icons.folder import adopt_outcomes, write_outcomes
from impasto_crawler.icons.lists import Entry, read_addresses, read_sites
from impasto_crawler.icons.outcomes import SAVED, Outcome, current_outcome, migrate_version_1
from impasto_crawler.icons.report import Tally
from impasto_crawler.icons.workers import Finder, fetch_entries
from impasto_crawler.journal import Journal, open_journal
from impasto_crawler.output import claim_crawl, earlier_header, interruptible, write_header
from impasto_crawler.settings import CrawlSettings


@dataclass(frozen=True)
class ListKind:
    """A kind of list: the `site` that its crawl's header names, how to read it, and how to find an entry's picture."""

    site: str
    read: Callable[[Path], Iterator[Entry]]
    find: Finder
    example: str


FAVICONS = ListKind("favicons", read_sites, site_icon, example="example.org or 1,example.org")
IMAGES = ListKind("images", read_addresses, listed_picture, example="https://example.org/a.png")


def crawl_favicons(settings: CrawlSettings, out: Path) -> str:
    """Fetch the icon of each site in `settings.sites`, and return a table of what became of them."""
    if settings.sites is None:
        raise ImpastoError("Give the list of sites with --sites, or as crawl.sites in params.yaml.")
    return _crawl_list(FAVICONS, settings.sites, settings, out)


def crawl_images(settings: CrawlSettings, out: Path) -> str:
    """Fetch the picture at each address in `settings.urls`, and return a table of what became of them."""
    if settings.urls is None:
        raise ImpastoError("Give the list of addresses with --urls, or as crawl.urls in params.yaml.")
    return _crawl_list(IMAGES, settings.urls, settings, out)


def _crawl_list(kind: ListKind, path: Path, settings: CrawlSettings, out: Path) -> str:
    """Crawl the list at `path`. A rerun fetches only what is new, or failed in a way that may pass."""
    with (
        claim_crawl(out, kind.site, path),
        exclusive("crawls", f"{out.absolute().name}-{kind.site}") as state,
        open_journal(state, Outcome) as journal,
        closing(EntryList(kind.read(path))) as entries,
    ):
        if not any(entry.urls for entry in entries):
            raise ImpastoError(f"{path} names no addresses. Write one on each line, as in {kind.example}.")
        migrate_version_1(journal)
        earlier = earlier_header(out)
        if earlier and earlier["site"] == kind.site:
            adopt_outcomes(out, journal)
        with interruptible() as stop:
            asyncio.run(fetch_entries(entries, journal, kind.find, settings, stop))

        tally = Tally((outcome for _, outcome in _outcomes(entries, journal)), entries.lines)
        table = tally.table(is_of_icons=kind is FAVICONS)
        if failure := _explain_failure(tally, earlier, settings):
            raise ImpastoError(f"{failure} Check the list and the network; a rerun tries again.\n{table}")
        with CRAWL.write(out) as folder:
            write_outcomes(_outcomes(entries, journal), journal, folder)
            (folder / "report.txt").write_text(table + "\n", "utf-8")
            write_header(folder, kind.site, complete=True, counts=tally.counts, scaling=tally.scaling)
        return table


def _outcomes(entries: EntryList, journal: Journal[Outcome]) -> Iterator[tuple[str, Outcome]]:
    """Yield each entry's name and outcome, once all have been tried."""
    for entry in entries:
        outcome = current_outcome(journal, entry)
        assert outcome is not None
        yield entry.name, outcome


def _explain_failure(tally: Tally, earlier: Header | None, settings: CrawlSettings) -> str | None:
    """Return why this crawl must not be written, or None if it may."""
    saved = tally.counts[SAVED]
    if saved == 0:
        return "No picture could be saved."
    saved_earlier = earlier.get("counts", {}).get(SAVED, 0) if earlier else 0
    passing_share = tally.passing_failures / sum(tally.counts.values())
    if saved < saved_earlier and passing_share > settings.max_missing:
        return (
            f"{passing_share:.0%} of the list could not be reached (crawl.max_missing is {settings.max_missing}), "
            f"so the earlier crawl of {saved_earlier:,} pictures stays."
        )
    return None
