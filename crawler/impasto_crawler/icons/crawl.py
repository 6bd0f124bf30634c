"""Crawling a list of sites for their icons, or a list of addresses for their pictures."""

import asyncio
import logging
import sqlite3
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

from tqdm import tqdm
from yarl import URL

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL
from impasto_core.signals import stop_request
from impasto_core.state import exclusive
from impasto_crawler.icons import finding
from impasto_crawler.icons.fetching import Fetcher
from impasto_crawler.icons.finding import FAILED, ICON, NOT_SQUARE, SAVED, SENSITIVE, UNREADABLE, Outcome
from impasto_crawler.icons.ledger import Ledger
from impasto_crawler.icons.lists import Entry, read_addresses, read_sites
from impasto_crawler.settings import CrawlSettings

Find = Callable[[Fetcher, Entry], Awaitable[Outcome]]
HEADINGS = {
    SENSITIVE: "Flagged as sensitive",
    FAILED: "Failed requests",
    UNREADABLE: "Unreadable files",
    NOT_SQUARE: "Non-square images",
    SAVED: "Total images saved",
}
PER_HOST = 4


def crawl_favicons(settings: CrawlSettings, out: Path) -> str:
    """Returns the supplement's Table 2. A rerun fetches only what is new or may have passed."""
    if settings.sites is None:
        raise ImpastoError("Give the list of sites with --sites, or as crawl.sites in params.yaml.")
    return _crawl("favicons", settings.sites, read_sites(settings.sites), finding.site_icon, settings, out)


def crawl_images(settings: CrawlSettings, out: Path) -> str:
    if settings.urls is None:
        raise ImpastoError("Give the list of addresses with --urls, or as crawl.urls in params.yaml.")
    return _crawl("images", settings.urls, read_addresses(settings.urls), finding.listed_picture, settings, out)


def _crawl(kind: str, path: Path, entries: Iterator[Entry], find: Find, settings: CrawlSettings, out: Path) -> str:
    with CRAWL.claim(out), exclusive("crawls", f"{out.absolute().name}-{kind}") as state:
        if CRAWL.holds(out) and CRAWL.read_header(out)["site"] != kind:
            raise ImpastoError(f"{out} holds another kind of crawl. Choose another output folder.")
        try:
            with closing(Ledger(state, entries)) as ledger:
                if not ledger.count("urls != '[]'"):
                    example = "example.org or 1,example.org" if kind == "favicons" else "https://example.org/a.png"
                    raise ImpastoError(f"{path} names no addresses. Write one on each line, as in {example}.")
                if CRAWL.holds(out):
                    ledger.adopt(out)
                with stop_request() as stop:
                    asyncio.run(_fetch(ledger, find, settings, stop))
                if stop.is_set():
                    logging.getLogger("impasto").warning("Stopped. The same command resumes.")
                    raise KeyboardInterrupt
                return _finish(kind, ledger, out)
        except sqlite3.DatabaseError as error:
            raise ImpastoError(f"The crawl's state in {state} cannot be used: {error}.") from None


async def _fetch(ledger: Ledger, find: Find, settings: CrawlSettings, stop: Event) -> None:
    # Name lookups run in threads, and a dead name holds one for seconds.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * settings.connections))
    (count, remaining), total = ledger.open_entries(), ledger.count()
    turns: dict[str | None, tuple[asyncio.Semaphore, list[Entry]]] = {}

    async def work(fetcher: Fetcher, progress: tqdm) -> None:
        while not stop.is_set() and (entry := next(remaining, None)):
            # An entry's time starts with its turn, or a list on one host would time out in its own queue.
            turn, waiting = turns.setdefault(host := URL(entry.urls[0]).raw_host, (asyncio.Semaphore(PER_HOST), []))
            waiting.append(entry)
            try:
                async with turn, asyncio.timeout(settings.site_seconds):
                    if stop.is_set():
                        return
                    outcome = await find(fetcher, entry)
            except TimeoutError:
                outcome = Outcome(FAILED, "too slow", final=False)
            waiting.pop()
            if not waiting:
                del turns[host]
            ledger.add(entry, outcome)
            progress.update()

    with tqdm(desc="Crawling", total=total, initial=total - count, unit=" sites", disable=None) as progress:
        async with Fetcher(ledger.is_listed, 2 * PER_HOST) as fetcher:
            await asyncio.gather(*(work(fetcher, progress) for _ in range(settings.connections)))


def _finish(kind: str, ledger: Ledger, out: Path) -> str:
    reasons, sides, counts, lines = ledger.reasons(), ledger.sides(), Counter[str](), []
    for status, heading in HEADINGS.items():
        own = {reason: count for each, reason, count in reasons if each == status}
        counts[status] = sum(own.values())
        if status != SENSITIVE or kind == "images":
            lines += [(heading, counts[status], ""), *((f"  {why}", count, "") for why, count in own.items() if why)]
    rules: dict[str, Callable[[int], bool]] = {
        f"Native {ICON} px": ICON.__eq__,
        "Scaled up": ICON.__gt__,
        "Scaled down": ICON.__lt__,
    }
    scaling = {name: sum(count for side, count in sides.items() if rule(side)) for name, rule in rules.items()}
    if kind == "favicons" and counts[SAVED]:
        lines += [(f"  {name}", count, f"{count / counts[SAVED]:8.1%}") for name, count in scaling.items()]
    repeated = ledger.listed - counts.total()
    lines = [("Listed", ledger.listed, ""), *[("Listed again", repeated, "")] * bool(repeated), *lines]
    table = "\n".join(f"{label:54}{count:10,}{share}" for label, count, share in lines)
    if not counts[SAVED]:
        raise ImpastoError(f"No picture could be saved. Check the list and the network; a rerun tries again.\n{table}")
    with CRAWL.write(out) as folder:
        ledger.write(folder)
        (folder / "report.txt").write_text(table + "\n", "utf-8")
        header = {"complete": True, "synthetic": False, "site": kind, "counts": counts, "scaling": scaling}
        CRAWL.write_header(folder, header)
    return table
