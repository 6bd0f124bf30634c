"""Fetching from strangers' sites: within limits, obeying robots.txt, and never from a private address unasked."""

import ipaddress
import socket
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from impasto_crawler.politeness import WAIT_STATUSES, RobotRules, is_passing_error, retry_after_seconds, user_agent

MAX_REDIRECTS = 5
REDIRECT_STATUSES = (301, 302, 303, 307, 308)
MAX_ROBOTS_BYTES = 512 << 10
REMEMBERED_ROBOTS = 4096
# Real sites send cookies and security policies far past aiohttp's defaults. Chromium allows 256 KiB of headers.
MAX_HEADER_BYTES = 256 << 10
MAX_HEADERS = 512
NAT64 = ipaddress.ip_network("64:ff9b::/96")

# The reasons that callers tell apart.
NO_SUCH_HOST = "no such host"
NO_CONNECTION = "no connection"
FORBIDDEN = "forbidden by robots.txt"
PRIVATE = "refused: a private address that is not in the list"
NOT_HTTP = "not an http(s) address"


class Failed(Exception):
    """Nothing could be had. `reason` says why, and `final` whether asking again is pointless."""

    def __init__(self, reason: str, final: bool = True) -> None:
        self.reason = reason
        self.final = final


class AskedToWait(Exception):
    """A host has asked, with Retry-After, not to be sent anything before `until` on the clock `time.monotonic`."""

    def __init__(self, until: float) -> None:
        self.until = until


@dataclass(frozen=True)
class Reply:
    """A body, and the address that it came from after any redirects."""

    url: str
    body: bytes


def is_public(address: str) -> bool:
    """Tell whether an IP address is on the public internet. An IPv4 address wrapped in IPv6 counts as itself."""
    without_zone = address.partition("%")[0]
    ip = ipaddress.ip_address(without_zone)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(ip.packed[12:]) if ip in NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return ip.is_global and not ip.is_multicast


class _GuardedResolver(aiohttp.ThreadedResolver):
    """Looks up host names, and drops the private addresses of any host that is not in the user's list.

    It judges the very addresses that will be connected to, so a second lookup cannot give another answer.
    """

    def __init__(self, is_listed: Callable[[str], bool]) -> None:
        super().__init__()
        self._is_listed = is_listed

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        addresses = await super().resolve(host, port, family)
        if not self._is_listed(host):
            addresses = [address for address in addresses if is_public(address["host"])]
        if not addresses:
            raise Failed(PRIVATE, final=False)
        return addresses


class Fetcher:
    """An HTTP client for `async with`. It ignores proxies, which would connect in its place, past its checks.

    `is_listed` tells whether the user's list names a host, which may then have a private address.
    """

    def __init__(self, is_listed: Callable[[str], bool], connections_per_host: int) -> None:
        self._is_listed = is_listed
        connector = aiohttp.TCPConnector(
            limit=0,
            limit_per_host=connections_per_host,
            resolver=_GuardedResolver(is_listed),
            use_dns_cache=False,
            keepalive_timeout=2,
        )
        self._session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": user_agent("site icons")},
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )
        self._rules: OrderedDict[URL, RobotRules] = OrderedDict()
        self._quiet_until: dict[str | None, float] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, url: str, max_bytes: int, truncate: bool = False, check_robots: bool = True) -> Reply:
        """Fetch `url`, or raise `Failed` or `AskedToWait`. A body past `max_bytes` fails, unless `truncate` is set."""
        try:
            target = URL(url)
            for _ in range(MAX_REDIRECTS + 1):
                self._check_address(target)
                if check_robots:
                    await self._check_robots(target)
                self._check_not_quiet(target)
                async with self._session.get(target, allow_redirects=False) as response:
                    if response.status in REDIRECT_STATUSES and "Location" in response.headers:
                        target = target.join(URL(response.headers["Location"]))
                        continue
                    self._check_status(response, target)
                    return Reply(str(target), await _read_body(response, max_bytes, truncate))
        except (aiohttp.ClientError, OSError) as error:
            is_unknown_host = isinstance(getattr(error, "os_error", None), socket.gaierror)
            raise Failed(NO_SUCH_HOST if is_unknown_host else NO_CONNECTION, final=False) from None
        except ValueError:
            raise Failed(NOT_HTTP) from None
        raise Failed("too many redirects")

    def _check_address(self, url: URL) -> None:
        """Refuse other schemes, and private hosts that are written as numbers, which aiohttp asks no resolver about."""
        host = url.raw_host
        if url.scheme not in ("http", "https") or not host:
            raise Failed(NOT_HTTP)
        is_numeric = ":" in host or host.replace(".", "").isdigit()
        if not is_numeric or self._is_listed(host):
            return
        try:
            is_allowed = is_public(host)
        except ValueError:
            is_allowed = False  # The system reads forms such as 127.1, which `ipaddress` does not.
        if not is_allowed:
            raise Failed(PRIVATE, final=False)

    async def _check_robots(self, url: URL) -> None:
        origin = url.origin()
        if origin not in self._rules:
            self._rules[origin] = await self._fetch_rules(origin)
        self._rules.move_to_end(origin)
        if len(self._rules) > REMEMBERED_ROBOTS:
            self._rules.popitem(last=False)
        if not self._rules[origin].allow(str(url)):
            raise Failed(FORBIDDEN)

    async def _fetch_rules(self, origin: URL) -> RobotRules:
        """Return a site's rules. As RFC 9309 has it, a missing robots.txt allows all, and a failing one nothing."""
        try:
            reply = await self.get(str(origin / "robots.txt"), MAX_ROBOTS_BYTES, truncate=True, check_robots=False)
        except Failed as problem:
            if not problem.final:
                raise
            return RobotRules()
        return RobotRules(reply.body)

    def _check_not_quiet(self, url: URL) -> None:
        until = self._quiet_until.get(url.raw_host, 0)
        if until > time.monotonic():
            raise AskedToWait(until)

    def _check_status(self, response: aiohttp.ClientResponse, url: URL) -> None:
        if response.status in WAIT_STATUSES:
            seconds = retry_after_seconds(response.headers.get("Retry-After", ""))
            if seconds is not None:
                until = max(time.monotonic() + seconds, self._quiet_until.get(url.raw_host, 0))
                self._quiet_until[url.raw_host] = until
                raise AskedToWait(until)
        if response.status != 200:
            raise Failed(f"HTTP {response.status}", final=not is_passing_error(response.status))


async def _read_body(response: aiohttp.ClientResponse, max_bytes: int, truncate: bool) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        body += chunk
        if len(body) > max_bytes:
            if not truncate:
                raise Failed(f"larger than {max_bytes >> 20} MiB")
            break
    return bytes(body[:max_bytes])
