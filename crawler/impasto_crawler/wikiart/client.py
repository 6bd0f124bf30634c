"""Asking WikiArt for one address: how fast, with what patience, and what each kind of failure means."""

import asyncio
import ipaddress
import re
import time
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response
from scrapy.utils.url import url_is_from_any_domain

from impasto_crawler.politeness import WAIT_STATUSES, retry_after_seconds, user_agent
from impasto_crawler.wikiart.outcomes import NOT_TRIED
from impasto_crawler.wikiart.robots import Disallowed, RobotsMiddleware, RobotsUnavailable

ATTEMPTS = 3
MAX_WAIT_SECONDS = 900
MAX_REPLY_BYTES = 128 << 20
GONE_STATUSES = (400, 404, 410)
CHALLENGE_TITLE = re.compile(rb"<title>\s*(Just a moment\.\.\.<|Attention Required! \|)")


class Missing(Exception):
    """Something could not be had. `reason` says why, and `final` whether asking again is pointless."""

    def __init__(self, reason: str, final: bool) -> None:
        self.reason = reason
        self.final = final


class Forbidden(Missing):
    """A rule of robots.txt forbids an address. Rules change, so this is never final."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what}: Forbidden by robots.txt", final=False)


def is_loopback(url: str) -> bool:
    """Tell whether `url` is on this machine."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def allowed_domains(base_url: str) -> list[str]:
    """Return the domains that a crawl stays in. Their subdomains, which hold the images, count too."""
    host = (urlsplit(base_url).hostname or "").removeprefix("www.")
    return [host, "localhost", "127.0.0.1"] if is_loopback(base_url) else [host]


def scrapy_settings(base_url: str, delay_seconds: float) -> dict[str, Any]:
    """Return Scrapy's settings for a crawl of `base_url`. Only a site on this machine is not throttled."""
    is_local = is_loopback(base_url)
    return {
        "USER_AGENT": user_agent("painting metadata"),
        # Ours takes the place of Scrapy's robots.txt middleware.
        "ROBOTSTXT_OBEY": False,
        "DOWNLOADER_MIDDLEWARES": {RobotsMiddleware: 100},
        "AUTOTHROTTLE_ENABLED": not is_local,
        "AUTOTHROTTLE_START_DELAY": 1,
        "AUTOTHROTTLE_TARGET_CONCURRENCY": 2,
        "DOWNLOAD_DELAY": 0 if is_local else delay_seconds,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8 if is_local else 2,
        "HTTPPROXY_ENABLED": not is_local,
        "DOWNLOAD_TIMEOUT": 120,
        "DOWNLOAD_MAXSIZE": MAX_REPLY_BYTES,
        "DOWNLOAD_WARNSIZE": 0,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        # None turns a scheme off, so that a page cannot make the crawler read a local file.
        "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "ftp", "s3")),
        # `Client` handles 429 and 503 itself, because Scrapy would retry them without waiting.
        "RETRY_HTTP_CODES": [408, 500, 502, 504, 522, 524],
        "METAREFRESH_ENABLED": False,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "TWISTED_REACTOR_ENABLED": False,
    }


class Client:
    """Fetches addresses through Scrapy. When the site asks one request to wait, all of them do.

    `gave_up` says why, once there is no point in asking the site for anything more.
    """

    def __init__(self, crawler: Crawler, base_url: str, stop: Event) -> None:
        self.gave_up: str | None = None
        self._crawler = crawler
        self._domains = allowed_domains(base_url)
        self._stop = stop
        self._quiet_until = 0.0

    @property
    def has_stopped(self) -> bool:
        """Whether the user has stopped the crawl, or the site has."""
        return self.gave_up is not None or self._stop.is_set()

    async def get(self, url: str, what: str) -> Response:
        """Return the reply to `url` if its status is 200, or raise `Missing` with a reason that begins with `what`."""
        try:
            response = await self._get_patiently(url, what)
        except RobotsUnavailable as error:
            # The site's own robots.txt is read before the first page. An image host's fails only its images.
            if what == "page" and self.gave_up is None:
                self.gave_up = f"the site's robots.txt cannot be read ({error}), so nothing may be fetched"
            raise Missing(f"{what}: robots.txt cannot be read ({error})", final=False) from None
        if _is_challenge(response):
            self.gave_up = "the site answers with a challenge page, which Impasto does not try to pass"
            raise Missing(f"{what}: a challenge page", final=False)
        if response.status != 200:
            raise Missing(f"{what}: HTTP {response.status}", final=response.status in GONE_STATUSES)
        return response

    async def _get_patiently(self, url: str, what: str) -> Response:
        """Download `url`, and again after a pause if it or its robots.txt is answered with a request to wait."""
        attempt = 0
        while True:
            await self._wait_until_quiet_ends()
            attempt += 1
            try:
                response = await self._download(url, what)
            except RobotsUnavailable as error:
                if error.response is None or not self._pause_to_retry(error.response, attempt):
                    raise
            else:
                if not self._pause_to_retry(response, attempt):
                    return response

    async def _wait_until_quiet_ends(self) -> None:
        while not self.has_stopped and time.monotonic() < self._quiet_until:
            await asyncio.sleep(0.1)
        if self.has_stopped:
            raise Missing(NOT_TRIED, final=False)

    def _pause_to_retry(self, response: Response, attempt: int) -> bool:
        """Start the pause that a reply asks for, if any, and tell whether to send its request again after that."""
        if response.status not in WAIT_STATUSES or _is_challenge(response):
            return False
        seconds = retry_after_seconds((response.headers.get("Retry-After") or b"").decode("latin-1"))
        if seconds is None:
            seconds = 4 ** (attempt - 1)
        if seconds > MAX_WAIT_SECONDS:
            self.gave_up = f"the site asks for a pause of {seconds} seconds"
            return False
        self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)
        return attempt < ATTEMPTS

    async def _download(self, url: str, what: str) -> Response:
        try:
            # Pages and all image hosts share one slot, so that the delay limits the total rate.
            request = Request(url, meta={"download_slot": "site"})
            return await self._crawler.engine.download_async(request)
        except RobotsUnavailable:
            raise
        except Disallowed:
            raise Forbidden(what) from None
        except IgnoreRequest as error:
            if url_is_from_any_domain(f"//{urlsplit(url).hostname}", self._domains):
                # The address is the site's, so a redirect was refused. A captive portal answers everything so.
                raise Missing(f"{what}: redirected off the site or in a circle", final=False) from None
            raise Missing(f"{what}: {error}", final=True) from None
        except (DownloadCancelledError, ValueError) as error:
            # The reply is too large, or the address is malformed.
            raise Missing(f"{what}: {error}", final=True) from None
        except Exception as error:  # noqa: BLE001 - every network failure becomes a reason.
            raise Missing(f"{what}: {type(error).__name__}", final=False) from None


def _is_challenge(response: Response) -> bool:
    """Tell whether a reply is Cloudflare's test for robots. New ones have a header, and old ones a known title."""
    return response.headers.get("cf-mitigated") == b"challenge" or bool(CHALLENGE_TITLE.search(response.body[:8192]))
