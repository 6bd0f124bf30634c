"""The WikiArt spider: for each work, find its page, then fetch its image."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable, Iterator
from threading import Event
from typing import Any
from urllib.parse import urljoin

from PIL import Image
from scrapy import Spider
from scrapy.http import TextResponse

from impasto_core.inputs.pictures import FORMATS
from impasto_crawler.journal import Journal
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart.addresses import Work
from impasto_crawler.wikiart.client import Client, Forbidden, Missing, allowed_domains
from impasto_crawler.wikiart.outcomes import Outcome, current_outcome
from impasto_crawler.wikiart.pages import Page, parse_list, parse_page

WORKERS = 8
MAX_FAILURES_IN_A_ROW = 30
MAX_LIST_PAGES = 200
# The site shows an empty frame in place of an image that it may not show in the visitor's country.
PLACEHOLDER = "/content/images/frame-"
BLOCKED = "the image is blocked in this country"
REMOVED = "page: redirected to one without a painting"


class WikiArtSpider(Spider):
    """Fetches each work of `todo`, writes its outcome to the journal, and calls `on_done`.

    Afterwards, `client.gave_up` says why the site made it stop early, and `crash` holds an exception of our own making.
    """

    name = "wikiart"
    client: Client

    def __init__(
        self,
        todo: list[Work],
        journal: Journal[Outcome],
        crawl_settings: CrawlSettings,
        on_done: Callable[[], object],
        stop: Event,
    ) -> None:
        super().__init__()
        self.allowed_domains = allowed_domains(crawl_settings.base_url)
        self.crash: Exception | None = None
        self._todo = todo
        self._journal = journal
        self._base_url = crawl_settings.base_url.rstrip("/")
        self._needs_images = crawl_settings.images
        self._on_done = on_done
        self._stop = stop
        self._lists_by_artist: dict[str, dict[str, str]] = {}
        self._list_lock = asyncio.Lock()
        self._failures_in_a_row = 0

    async def start(self) -> AsyncIterator[Any]:
        """Run the whole crawl. The workers await their own requests, so Scrapy's scheduler gets none."""
        self.client = Client(self.crawler, self._base_url, self._stop)
        remaining = iter(self._todo)
        await asyncio.gather(*(self._work_through(remaining) for _ in range(WORKERS)))
        return
        yield  # Scrapy needs this method to be a generator.

    async def _work_through(self, remaining: Iterator[Work]) -> None:
        for work in remaining:
            if self.client.has_stopped or self.crash:
                return
            try:
                outcome = await self._crawl(work)
                self._journal.add(work.name, outcome)
            except Exception as error:  # noqa: BLE001 - Scrapy would log a full disk and carry on.
                self.crash = error
                return
            self._on_done()
            self._watch_for_a_ban(outcome)

    def _watch_for_a_ban(self, outcome: Outcome) -> None:
        # Removed pages come in long runs, and do not mean that the site refuses us.
        if outcome.missing in (None, REMOVED) or outcome.final:
            self._failures_in_a_row = 0
            return
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW and not self.client.has_stopped:
            self.client.gave_up = f"{MAX_FAILURES_IN_A_ROW} paintings in a row failed ({outcome.missing})"

    async def _crawl(self, work: Work) -> Outcome:
        """Fetch whatever the journal still lacks of `work`."""
        known = current_outcome(self._journal, work, self._needs_images)
        page = known.page
        path = known.path
        image = None
        missing = None
        final = False
        try:
            if page is None or path is None:
                page, path = await self._find_page(work)
            if self._needs_images:
                image = await self._fetch_image(work, page, path)
        except Missing as problem:
            missing = problem.reason
            final = problem.final
        return Outcome(
            painting=work.name, rivals=work.namesakes, page=page, path=path, image=image, missing=missing, final=final
        )

    async def _find_page(self, work: Work) -> tuple[Page, str]:
        """Return the first candidate page that shows `work`, and its path."""
        if not work.is_usable:
            raise Missing("the name is not of the form artist_work", final=True)
        problems = []
        async for path in self._candidate_paths(work):
            try:
                response = await self.client.get(self._base_url + path, "page")
            except Missing as problem:
                if not problem.final:
                    raise
                problems.append(problem)
                continue
            page = parse_page(response.text) if isinstance(response, TextResponse) else None
            if page is None:
                reason = REMOVED if "redirect_urls" in response.meta else "page: it shows no painting"
                problems.append(Missing(reason, final=False))
            elif work.is_shown_on(page, path):
                return page, path
            else:
                problems.append(Missing("page: it shows another painting of that name", final=True))
        # The painting is gone for good only if every candidate is.
        raise min(problems, key=lambda problem: problem.final)

    async def _candidate_paths(self, work: Work) -> AsyncIterator[str]:
        """Yield the addresses made from the name, then any that the painter's list gives for an image of that name."""
        for path in work.paths():
            yield path
        async with self._list_lock:
            if work.artist not in self._lists_by_artist:
                self._lists_by_artist[work.artist] = await self._painters_list(work.artist)
        listed_path = self._lists_by_artist[work.artist].get(work.file.lower())
        if listed_path and listed_path not in work.paths():
            yield listed_path

    async def _painters_list(self, artist: str) -> dict[str, str]:
        """Return page addresses by image file name, from the feed behind the painter's gallery, if there is one."""
        paths: dict[str, str] = {}
        for number in range(1, MAX_LIST_PAGES):
            url = f"{self._base_url}/en/{artist}/mode/all-paintings?json=2&page={number}"
            try:
                response = await self.client.get(url, "painter's list")
            except Missing as problem:
                if problem.final or isinstance(problem, Forbidden):
                    break
                raise
            listed = parse_list(response.body)
            if listed.keys() <= paths.keys():
                break
            paths = listed | paths
        return paths

    async def _fetch_image(self, work: Work, page: Page, path: str) -> str:
        """Store the work's image and return its file's name.

        The original comes first, since most reduced copies are under 512 px.
        """
        urls = [url for url in (page.original_image_url, page.image_url) if url]
        if any(PLACEHOLDER in url.lower() for url in urls):
            raise Missing(BLOCKED, final=True)
        last_problem = Missing("the page has no image", final=True)
        for url in urls:
            try:
                response = await self.client.get(urljoin(self._base_url + path, url), "image")
            except Missing as problem:
                if not problem.final:
                    raise
                last_problem = problem
                continue
            if PLACEHOLDER in response.url.lower():
                raise Missing(BLOCKED, final=True)
            file_name = f"{work.name}.{_extension(response.body)}"
            self._journal.store_image(file_name, response.body)
            return file_name
        raise last_problem


def _extension(data: bytes) -> str:
    """Return a picture's file extension by its contents, since an error page can arrive under an image's address."""
    try:
        kind = Image.open(io.BytesIO(data), formats=FORMATS).format or ""
    except Image.DecompressionBombError:
        raise Missing("image: too many pixels", final=True) from None
    except OSError:
        raise Missing("image: the reply is no picture", final=False) from None
    return "jpg" if kind in ("JPEG", "MPO") else kind.lower()
