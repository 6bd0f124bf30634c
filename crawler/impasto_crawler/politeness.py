"""Scrapy's settings: how fast to ask, whom to ask, and under what name."""

import ipaddress
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def allowed_domains(base_url: str) -> list[str]:
    """The site and its subdomains, which hold the images. Links and redirects elsewhere are not followed."""
    host = (urlsplit(base_url).hostname or "").removeprefix("www.")
    return [host, "localhost", "127.0.0.1"] if is_loopback(base_url) else [host]


def user_agent(subject: str) -> str:
    return f"Impasto/{version('impasto')} (research crawler for {subject}; obeys robots.txt)"


def scrapy_settings(base_url: str, delay_seconds: float) -> dict[str, Any]:
    local = is_loopback(base_url)
    return {
        "USER_AGENT": user_agent("painting metadata"),
        "ROBOTSTXT_OBEY": True,
        "AUTOTHROTTLE_ENABLED": not local,
        "AUTOTHROTTLE_START_DELAY": 1,
        "AUTOTHROTTLE_TARGET_CONCURRENCY": 2,
        "DOWNLOAD_DELAY": 0 if local else delay_seconds,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8 if local else 2,
        "HTTPPROXY_ENABLED": not local,
        "DOWNLOAD_TIMEOUT": 120,
        "DOWNLOAD_MAXSIZE": 1 << 27,
        "DOWNLOAD_WARNSIZE": 0,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "ftp", "s3")),
        # The spider handles 429 and 503 itself, because Scrapy would retry them without waiting.
        "RETRY_HTTP_CODES": [408, 500, 502, 504, 522, 524],
        "METAREFRESH_ENABLED": False,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "TWISTED_REACTOR_ENABLED": False,
    }
