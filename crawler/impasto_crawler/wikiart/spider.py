"""The WikiArt spider: for each work, find its page, then fetch its image."""

import asyncio
import io
import math
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator
from email.utils import mktime_tz, parsedate_tz
from threading import Event
from typing import Any
from urllib.parse import urljoin

from PIL import Image
from scrapy import Request, Spider
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response, TextResponse

from impasto_core.files import staged
from impasto_core.inputs.pictures import FORMATS
from impasto_crawler.politeness import allowed_domains
from impasto_crawler.settings import CrawlSettings
from impasto_crawler.wikiart.addresses import Work
from impasto_crawler.wikiart.journal import Journal, Outcome
from impasto_crawler.wikiart.pages import Page, parse_list, parse_page

WORKERS = 8
MAX_FAILURES_IN_A_ROW = 30
MAX_WAIT_SECONDS = 900
MAX_LIST_PAGES = 200
PLACEHOLDER = "/content/images/frame-"
BLOCKED = "the image is blocked in this country"


class Missing(Exception):
    """Why something was not had, and whether asking again is pointless."""

    def __init__(self, reason: str, final: bool) -> None:
        self.reason, self.final = reason, final


class WikiArtSpider(Spider):
    """Writes each work's outcome to the journal. If the site stops answering, `gave_up` says how."""

    name = "wikiart"

    def __init__(
        self, todo: list[Work], journal: Journal, options: CrawlSettings, on_done: Callable[[], Any], stop: Event
    ) -> None:
        super().__init__()
        self.todo, self.journal, self.options, self.on_done, self.stop = todo, journal, options, on_done, stop
        self.allowed_domains = allowed_domains(options.base_url)
        self.gave_up: str | None = None
        self.crash: Exception | None = None
        self._lists: dict[str, dict[str, str]] = {}
        self._list_turn = asyncio.Lock()
        self._failures, self._quiet_until = 0, 0.0

    @property
    def _is_over(self) -> bool:
        return bool(self.gave_up or self.crash or self.stop.is_set())

    async def start(self) -> AsyncIterator[Any]:
        remaining = iter(self.todo)
        await asyncio.gather(*(self._work_through(remaining) for _ in range(WORKERS)))
        return
        yield

    async def _work_through(self, remaining: Iterator[Work]) -> None:
        while not self._is_over and (work := next(remaining, None)):
            try:
                outcome = await self._crawl(work)
                self.journal.add(outcome)
            except Exception as error:  # noqa: BLE001 - Scrapy would log a full disk and carry on.
                self.crash = error
                return
            self.on_done()
            # Removed pages may redirect, and come in long runs; those do not mean that the site refuses us.
            is_refusal = outcome.missing and not outcome.final and "redirected" not in outcome.missing
            self._failures = self._failures + 1 if is_refusal else 0
            if self._failures >= MAX_FAILURES_IN_A_ROW and not self.gave_up:
                self.gave_up = f"{MAX_FAILURES_IN_A_ROW} paintings in a row failed ({outcome.missing})"

    async def _crawl(self, work: Work) -> Outcome:
        known = self.journal.get(work, self.options.images)
        page, path, image, missing = known.page, known.path, None, Missing("", final=False)
        try:
            if page is None or path is None:
                page, path = await self._find_page(work)
            if self.options.images:
                image = await self._fetch_image(work, page, path)
        except Missing as error:
            missing = error
        return Outcome(
            painting=work.name, rivals=work.rivals, page=page, path=path, image=image,
            missing=missing.reason or None, final=missing.final,
        )  # fmt: skip

    async def _find_page(self, work: Work) -> tuple[Page, str]:
        if not work.is_usable:
            raise Missing("the name is not of the form artist_work", final=True)
        problems = []
        async for path in self._candidates(work):
            try:
                response = await self._get(self.options.base_url.rstrip("/") + path, "page")
            except Missing as problem:
                if not problem.final:
                    raise
                problems.append(problem)
                continue
            page = parse_page(response.text) if isinstance(response, TextResponse) else None
            if page and work.is_shown_on(page, path):
                return page, path
            if page:
                problems.append(Missing("page: it shows another painting of that name", final=True))
            else:
                cause = "redirected to one without a" if "redirect_urls" in response.meta else "it shows no"
                problems.append(Missing(f"page: {cause} painting", final=False))
        raise min(problems, key=lambda problem: problem.final)

    async def _candidates(self, work: Work) -> AsyncIterator[str]:
        """Addresses made from the name, then any that the painter's list gives for an image of that name."""
        for path in work.paths():
            yield path
        async with self._list_turn:
            if work.artist not in self._lists:
                self._lists[work.artist] = await self._painters_list(work.artist)
        if (listed := self._lists[work.artist].get(work.file.lower())) and listed not in work.paths():
            yield listed

    async def _painters_list(self, artist: str) -> dict[str, str]:
        """Image file name to page address, from the feed behind the painter's gallery. Empty if there is none."""
        pages: dict[str, str] = {}
        for number in range(1, MAX_LIST_PAGES):
            url = f"{self.options.base_url.rstrip('/')}/en/{artist}/mode/all-paintings?json=2&page={number}"
            try:
                found = parse_list((await self._get(url, "painter's list")).body)
            except Missing as problem:
                if problem.final or "robots.txt" in problem.reason:
                    break
                raise
            if found.keys() <= pages.keys():
                break
            pages = found | pages
        return pages

    async def _fetch_image(self, work: Work, page: Page, path: str) -> str:
        """The original, since most reduced copies are under 512 px; failing that, the copy."""
        urls = [url for url in (page.original_image_url, page.image_url) if url]
        if any(PLACEHOLDER in url.lower() for url in urls):
            raise Missing(BLOCKED, final=True)
        problem = Missing("the page has no image", final=True)
        for url in urls:
            try:
                response = await self._get(urljoin(self.options.base_url + path, url), "image")
            except Missing as error:
                if not error.final:
                    raise
                problem = error
                continue
            if PLACEHOLDER in response.url.lower():
                raise Missing(BLOCKED, final=True)
            name = f"{work.name}.{_suffix(response.body)}"
            with staged(self.journal.images / name) as partial:
                partial.write_bytes(response.body)
            return name
        raise problem

    async def _get(self, url: str, what: str) -> Response:
        for attempt in range(3):
            while not self._is_over and (wait := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, 0.2))
            if self._is_over:
                raise Missing("not tried", final=False)
            response = await self._download(url, what)
            if _is_challenge(response):
                self.gave_up = "the site answers with a challenge page, which Impasto does not try to pass"
                raise Missing(f"{what}: a challenge page", final=False)
            if response.status not in (429, 503):
                break
            pause = _retry_after(response, default=4**attempt)
            if pause > MAX_WAIT_SECONDS:
                self.gave_up = f"the site asks for a pause of {pause} seconds"
                break
            self._quiet_until = time.monotonic() + pause
        if response.status != 200:
            raise Missing(f"{what}: HTTP {response.status}", final=response.status in (400, 404, 410))
        return response

    async def _download(self, url: str, what: str) -> Response:
        try:
            # One slot for pages and all image hosts, so that the delay limits the total rate.
            request = Request(url, meta={"download_slot": "site"})
            return await self.crawler.engine.download_async(request)
        except (IgnoreRequest, DownloadCancelledError, ValueError) as error:
            raise Missing(f"{what}: {error}", final="robots.txt" not in str(error)) from None
        except Exception as error:  # noqa: BLE001 - every network failure becomes a reason.
            raise Missing(f"{what}: {type(error).__name__}", final=False) from None


def _is_challenge(response: Response) -> bool:
    """Cloudflare marks its challenges with a header. Its older ones are known by their title."""
    title = re.search(rb"<title>\s*(Just a moment\.\.\.<|Attention Required! \|)", response.body[:8192])
    return response.headers.get("cf-mitigated") == b"challenge" or bool(title)


def _retry_after(response: Response, default: int) -> int:
    """The header gives seconds or a date."""
    asked = (response.headers.get("Retry-After") or b"").decode("latin-1").strip()
    if date := parsedate_tz(asked):
        return math.ceil(mktime_tz(date) - time.time())
    return int(asked) if asked.isdecimal() else default


def _suffix(data: bytes) -> str:
    """By content: an error page can arrive under an image's address."""
    try:
        kind = Image.open(io.BytesIO(data), formats=FORMATS).format or ""
    except Image.DecompressionBombError:
        raise Missing("image: too many pixels", final=True) from None
    except OSError:
        raise Missing("image: the reply is no picture", final=False) from None
    return "jpg" if kind in ("JPEG", "MPO") else kind.lower()
