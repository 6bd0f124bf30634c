"""What every crawl does about its output folder, and the rule for when it may replace another crawl.

A crawl's header names its `site`: WikiArt's address, `favicons`, `images` or `brands`. The synthetic gallery's is None.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL
from impasto_core.formats import Header
from impasto_core.signals import stop_request

log = logging.getLogger("impasto")

# These crawls need no network, so they can always be made again.
OFFLINE_SITES = (None, "brands")


@contextmanager
def claim_crawl(out: Path, site: str | None, listing: Path | None = None) -> Iterator[None]:
    """Hold `out` for a crawl of `site`, which reads the file `listing`.

    It refuses a folder with what was fetched from another site, because that may never be had again.
    """
    with CRAWL.claim(out, inputs=[listing]):
        earlier = earlier_header(out)
        if earlier and earlier["site"] not in (site, *OFFLINE_SITES) and earlier.get("found") != 0:
            raise ImpastoError(
                f"{out} holds another crawl, of {earlier['site']}. Move it away, or choose another output folder."
            )
        yield


def earlier_header(out: Path) -> Header | None:
    """Return the header of the crawl in `out`, if there is one."""
    return CRAWL.read_header(out) if CRAWL.holds(out) else None


def write_header(folder: Path, site: str | None, complete: bool, **counts: object) -> None:
    """Write the header of a new crawl folder. No dataset is built from one that is not `complete`."""
    CRAWL.write_header(folder, {"complete": complete, "synthetic": site is None, "site": site, **counts})


@contextmanager
def interruptible() -> Iterator[Event]:
    """Yield an event that Ctrl-C sets, and raise KeyboardInterrupt after the block if it was set.

    The block can thus finish the requests under way, while a stopped crawl never passes for a whole one.
    """
    with stop_request() as stop:
        yield stop
    if stop.is_set():
        log.warning("Stopped. The same command resumes.")
        raise KeyboardInterrupt
