"""The manners that every crawler shares: its name, robots.txt, and requests to wait."""

import math
import time
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version

from protego import Protego

ROBOT_NAME = "Impasto"
# Too Many Requests and Service Unavailable, the two replies that may carry a Retry-After header.
WAIT_STATUSES = (429, 503)
MAX_RETRY_AFTER_SECONDS = 365 * 24 * 3600


def user_agent(subject: str) -> str:
    """Return the User-Agent header of the crawler that looks for `subject`."""
    return f"{ROBOT_NAME}/{version('impasto')} (research crawler for {subject}; obeys robots.txt)"


def is_passing_error(status: int) -> bool:
    """Tell whether an HTTP status says that the server cannot answer now, rather than that it has nothing to give.

    Such a status for robots.txt means that nothing may be fetched, whereas a missing robots.txt allows everything
    (RFC 9309, section 2.3.1).
    """
    return status >= 500 or status in (408, 429)


class RobotRules:
    """The rules that one robots.txt sets for Impasto. An empty file allows everything."""

    def __init__(self, body: bytes = b"") -> None:
        self._parser = Protego.parse(body.decode("utf-8-sig", "replace"))

    def allow(self, url: str) -> bool:
        """Tell whether `url` may be fetched."""
        return self._parser.can_fetch(url, ROBOT_NAME)


def retry_after_seconds(header: str) -> int | None:
    """Return the wait that a Retry-After header asks for, as seconds or as a date, or None if it is neither."""
    text = header.strip()
    try:
        if text.isdecimal():
            return min(int(text), MAX_RETRY_AFTER_SECONDS)
        date = parsedate_tz(text)
        return None if date is None else max(0, math.ceil(mktime_tz(date) - time.time()))
    except (ValueError, OverflowError):
        return None
