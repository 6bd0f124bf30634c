"""A Scrapy middleware that obeys robots.txt as RFC 9309 has it.

Scrapy's own middleware allows everything when robots.txt answers with a server error or cannot be reached.
"""

import asyncio
from typing import Self
from urllib.parse import urljoin

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from impasto_crawler.politeness import RobotRules, is_passing_error


class Disallowed(Exception):
    """A rule of robots.txt forbids the request."""


class RobotsUnavailable(Exception):
    """robots.txt could not be read, so nothing on its host may be fetched. `response` is the reply, if any came."""

    def __init__(self, cause: str, response: Response | None = None) -> None:
        super().__init__(cause)
        self.response = response


class RobotsMiddleware:
    """Checks every request, redirected ones included, against its host's robots.txt."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        # Requests that arrive while a robots.txt is on its way wait for the same task.
        self._rules: dict[str, asyncio.Task[RobotRules]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        """Create the middleware, as Scrapy does."""
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        """Raise `Disallowed` or `RobotsUnavailable` unless the request may be sent."""
        if request.meta.get("is_for_robots"):
            return
        url = urljoin(request.url, "/robots.txt")
        if url not in self._rules:
            self._rules[url] = asyncio.create_task(self._fetch_rules(url))
        try:
            rules = await self._rules[url]
        except RobotsUnavailable:
            self._rules.pop(url, None)  # A later request asks again.
            raise
        if not rules.allow(request.url):
            raise Disallowed

    async def _fetch_rules(self, url: str) -> RobotRules:
        request = Request(url, meta={"is_for_robots": True, "download_slot": "site"})
        try:
            response = await self._crawler.engine.download_async(request)
        except IgnoreRequest:
            raise RobotsUnavailable("redirected off the site") from None
        except Exception as error:  # noqa: BLE001 - every network failure means the same here.
            raise RobotsUnavailable(type(error).__name__) from None
        if is_passing_error(response.status):
            raise RobotsUnavailable(f"HTTP {response.status}", response)
        return RobotRules(response.body) if response.status == 200 else RobotRules()
