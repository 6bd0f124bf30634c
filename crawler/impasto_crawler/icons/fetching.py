"""Fetching from strangers' sites: within limits, obeying robots.txt, and never from a private address unasked."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import aiohttp
from aiohttp.abc import ResolveResult
from protego import Protego
from yarl import URL

from impasto_crawler.politeness import user_agent

REDIRECTS, MAX_ROBOTS_BYTES, KEPT_ROBOTS = 5, 1 << 19, 4096
PRIVATE = "refused: a private address that is not in the list"
NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Failed(Exception):
    """Why nothing was had, and whether asking again is pointless."""

    def __init__(self, reason: str, final: bool = True) -> None:
        self.reason, self.final = reason, final


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[12:]) if ip in NAT64 else ip)
    return ip.is_global and not ip.is_multicast


class _GuardedResolver(aiohttp.ThreadedResolver):
    """It judges the very addresses that will be connected to, so a second lookup cannot give another answer."""

    is_listed: Callable[[str], bool]

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        if allowed := found if self.is_listed(host) else [each for each in found if is_public(each["host"])]:
            return allowed
        raise Failed(PRIVATE, final=False)


class Fetcher:
    """Use it with `async with`. It ignores proxies, which would connect in its place."""

    def __init__(self, is_listed: Callable[[str], bool], per_host: int) -> None:
        resolver = _GuardedResolver()
        resolver.is_listed = self._is_listed = is_listed
        connector = aiohttp.TCPConnector(
            limit=0, limit_per_host=per_host, resolver=resolver, use_dns_cache=False, keepalive_timeout=2
        )
        self._session = aiohttp.ClientSession(
            connector=connector, cookie_jar=aiohttp.DummyCookieJar(), headers={"User-Agent": user_agent("site icons")}
        )
        self._rules: Callable[[URL], list[Protego]] = lru_cache(KEPT_ROBOTS)(lambda origin: [])

    async def __aenter__(self) -> "Fetcher":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, url: str, limit: int, cut: bool = False, robots: bool = True) -> tuple[str, bytes]:
        """The final address and its body. A body past `limit` bytes fails, or with `cut` ends there."""
        try:
            target = URL(url)
            for _ in range(REDIRECTS + 1):
                self._check(target)
                if robots and not (await self._robots(target.origin())).can_fetch(str(target), "Impasto"):
                    raise Failed("forbidden by robots.txt")
                async with self._session.get(target, allow_redirects=False) as reply:
                    if reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers:
                        target = target.join(URL(reply.headers["Location"]))
                        continue
                    if reply.status != 200:
                        raise Failed(
                            f"HTTP {reply.status}", final=reply.status < 500 and reply.status not in (408, 429)
                        )
                    return str(target), await _body(reply, limit, cut)
        except (aiohttp.ClientError, OSError) as error:
            is_unknown = isinstance(getattr(error, "os_error", None), socket.gaierror)
            raise Failed("no such host" if is_unknown else "no connection", final=False) from None
        except ValueError:
            raise Failed("not an http(s) address") from None
        raise Failed("too many redirects")

    def _check(self, url: URL) -> None:
        """aiohttp asks no resolver about a host of digits and dots, or one with a colon."""
        if url.scheme not in ("http", "https") or not (host := url.raw_host):
            raise Failed("not an http(s) address")
        if (":" in host or host.replace(".", "").isdigit()) and not self._is_listed(host):
            with suppress(ValueError):
                if is_public(host):
                    return
            raise Failed(PRIVATE, final=False)

    async def _robots(self, origin: URL) -> Protego:
        """As RFC 9309 has it: a missing file allows all, and a server's error nothing."""
        known = self._rules(origin)
        if not known:
            try:
                text = (await self.get(str(origin / "robots.txt"), MAX_ROBOTS_BYTES, cut=True, robots=False))[1]
            except Failed as problem:
                if not problem.final:
                    raise
                text = b""
            known.append(Protego.parse(text.decode("utf-8-sig", "replace")))
        return known[0]


async def _body(reply: aiohttp.ClientResponse, limit: int, cut: bool) -> bytes:
    body = bytearray()
    async for chunk in reply.content.iter_chunked(1 << 16):
        body += chunk
        if len(body) > limit:
            if cut:
                break
            raise Failed(f"larger than {limit >> 20} MiB")
    return bytes(body[:limit])
