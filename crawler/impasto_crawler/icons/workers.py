"""Working through a list's entries, many at a time but only a few on any one host."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from weakref import WeakValueDictionary

from tqdm import tqdm

from impasto_crawler.icons.entries import EntryList
from impasto_crawler.icons.fetching import AskedToWait, Fetcher
from impasto_crawler.icons.finding import TOO_SLOW
from impasto_crawler.icons.lists import Entry
from impasto_crawler.icons.outcomes import FAILED, Outcome, current_outcome, record
from impasto_crawler.journal import Journal
from impasto_crawler.settings import CrawlSettings

# A finder fetches an entry's picture within the given number of seconds.
Finder = Callable[[Fetcher, Entry, float], Awaitable[Outcome]]

ENTRIES_PER_HOST = 4
ATTEMPTS = 3
MAX_WAIT_SECONDS = 120


async def fetch_entries(
    entries: EntryList, journal: Journal[Outcome], find: Finder, settings: CrawlSettings, stop: Event
) -> None:
    """Fetch every entry that has no final outcome yet and record its outcome, until done or until `stop` is set."""
    # Name lookups run in threads, and a dead name holds one for seconds.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * settings.connections))
    total = len(entries)
    done = total - entries.enqueue(_priorities(entries, journal))
    remaining = entries.queued()
    # A host's semaphore lives only as long as some worker holds it or waits for it.
    turns: WeakValueDictionary[str | None, asyncio.Semaphore] = WeakValueDictionary()

    async def work(fetcher: Fetcher, progress: tqdm) -> None:
        for entry in remaining:
            turn = turns.setdefault(entry.host, asyncio.Semaphore(ENTRIES_PER_HOST))
            # An entry's time starts with its turn, or a list on one host would time out in its own queue.
            async with turn:
                outcome = await _find_patiently(fetcher, entry, find, settings.site_seconds, stop)
            if outcome is None:
                return
            record(journal, entry.name, outcome)
            progress.update()

    with tqdm(desc="Crawling", total=total, initial=done, unit=" sites", disable=None) as progress:
        async with Fetcher(entries.names_host, connections_per_host=2 * ENTRIES_PER_HOST) as fetcher:
            await asyncio.gather(*(work(fetcher, progress) for _ in range(settings.connections)))


def _priorities(entries: EntryList, journal: Journal[Outcome]) -> Iterator[tuple[str, int]]:
    """Yield the name and priority of each entry to fetch: first the untried, then those whose failure may pass."""
    for entry in entries:
        outcome = current_outcome(journal, entry)
        if outcome is None:
            yield entry.name, 0
        elif not outcome.final:
            yield entry.name, 1


async def _find_patiently(fetcher: Fetcher, entry: Entry, find: Finder, seconds: float, stop: Event) -> Outcome | None:
    """Return the entry's outcome, or None if the crawl was stopped. A pause that a host asks for costs it no time."""
    resume_at = 0.0
    for _ in range(ATTEMPTS):
        while time.monotonic() < resume_at and not stop.is_set():
            await asyncio.sleep(0.1)
        if stop.is_set():
            return None
        try:
            return await find(fetcher, entry, seconds)
        except TimeoutError:
            return Outcome(status=FAILED, reason=TOO_SLOW, final=False)
        except AskedToWait as pause:
            resume_at = pause.until
            if resume_at - time.monotonic() > MAX_WAIT_SECONDS:
                break
    return Outcome(status=FAILED, reason="the site asks to come back later", final=False)
