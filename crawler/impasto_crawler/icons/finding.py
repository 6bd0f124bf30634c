"""From one entry of a list to its picture (Sage et al. 2018, supplement, section 4)."""

import asyncio
import io
import re
from urllib.parse import urljoin

from parsel import Selector
from PIL import Image, ImageOps
from w3lib.encoding import html_to_unicode
from w3lib.url import parse_data_uri

from impasto_core.inputs.pictures import open_picture
from impasto_crawler.icons.fetching import FORBIDDEN, NO_CONNECTION, NO_SUCH_HOST, Failed, Fetcher
from impasto_crawler.icons.lists import Entry
from impasto_crawler.icons.outcomes import BEST_TO_WORST, FAILED, NOT_SQUARE, SAVED, UNREADABLE, Outcome

ICON_SIDE = 32
MAX_SIDE = 4096
MAX_DECLARED_ICONS = 4
MAX_PAGE_BYTES = 512 << 10
MAX_ICON_BYTES = 2 << 20
MAX_PICTURE_BYTES = 16 << 20
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
SVG_ADDRESS = re.compile(r"\.svg($|[?#])|^data:image/svg", re.IGNORECASE)
TOO_SLOW = "too slow"


async def listed_picture(fetcher: Fetcher, entry: Entry, seconds: float) -> Outcome:
    """Fetch the picture at an entry's address, or raise TimeoutError after `seconds`."""
    async with asyncio.timeout(seconds):
        return await _fetch_picture(fetcher, entry.urls[0], MAX_PICTURE_BYTES)


async def site_icon(fetcher: Fetcher, entry: Entry, seconds: float) -> Outcome:
    """Fetch a site's best usable icon, or raise TimeoutError after `seconds`.

    The entry's addresses, by HTTPS and by HTTP, are tried in turn until one gives a page or an icon. Each has an equal
    share of the time in which to give its page, so that a port that never answers leaves time for the other. If no
    icon is usable, the outcome is the one that came nearest.
    """
    outcomes = []
    async with asyncio.timeout(seconds):
        for url in entry.urls:
            candidates = [urljoin(url, "/favicon.ico")]
            try:
                candidates = await _icons_of_page(fetcher, url, seconds / len(entry.urls))
                has_answered = True
            except Failed as problem:
                outcomes.append(_failure(problem))
                if problem.reason == NO_SUCH_HOST:
                    break
                if problem.reason in (NO_CONNECTION, TOO_SLOW):
                    continue
                # Another scheme is no way around a site's rules.
                has_answered = problem.reason == FORBIDDEN
            for candidate in candidates:
                outcome = await _fetch_picture(fetcher, candidate, MAX_ICON_BYTES)
                if outcome.status == SAVED:
                    return outcome
                outcomes.append(outcome)
            if has_answered:
                break
    return min(outcomes, key=_distance_from_success)


def _distance_from_success(outcome: Outcome) -> tuple[int, bool, bool]:
    """Rank by status, then what a server said before silence, then what may pass before what is final."""
    return BEST_TO_WORST.index(outcome.status), outcome.reason == NO_CONNECTION, outcome.final


async def _icons_of_page(fetcher: Fetcher, url: str, seconds: float) -> list[str]:
    """Return the addresses at which the page's icon may be, best first and /favicon.ico last."""
    try:
        async with asyncio.timeout(seconds):
            page = await fetcher.get(url, MAX_PAGE_BYTES, truncate=True)
    except TimeoutError:
        raise Failed(TOO_SLOW, final=False) from None
    addresses = [*declared_icons(page.body, page.url), urljoin(page.url, "/favicon.ico")]
    return list(dict.fromkeys(addresses))


def declared_icons(page: bytes, url: str) -> list[str]:
    """Return the addresses of the raster icons that the page at `url` declares, best first."""
    _, text = html_to_unicode(None, page)
    html = Selector(text or " ", type="html")
    base = html.xpath("//base/@href").get("")
    links = [link for link in html.xpath("//link[@rel and @href]") if _is_raster_icon(link)]
    addresses = []
    for link in sorted(links, key=_icon_rank):
        try:
            addresses.append(urljoin(urljoin(url, base), link.attrib["href"].strip()))
        except ValueError:
            continue
    return addresses[:MAX_DECLARED_ICONS]


def _is_raster_icon(link: Selector) -> bool:
    relations = link.attrib["rel"].lower().split()
    href = link.attrib["href"].strip()
    is_icon = any(relation == "icon" or relation.startswith("apple-touch-icon") for relation in relations)
    is_vector = "svg" in link.attrib.get("type", "") or SVG_ADDRESS.search(href) is not None
    return is_icon and href != "" and not is_vector


def _icon_rank(link: Selector) -> tuple[bool, bool, int]:
    """Rank proper icons before touch icons, and within each kind one of 32 px first, then the largest."""
    is_touch_icon = "icon" not in link.attrib["rel"].lower().split()
    sides = [int(side) for side in re.findall(r"(\d{1,5})[xX]", link.attrib.get("sizes", ""))]
    largest_side = max(sides, default=ICON_SIDE - 1)
    return is_touch_icon, ICON_SIDE not in sides, -largest_side


async def _fetch_picture(fetcher: Fetcher, url: str, max_bytes: int) -> Outcome:
    if url.lower().startswith("data:"):
        try:
            data = parse_data_uri(url).data
        except ValueError:
            return Outcome(status=UNREADABLE, reason="damaged", url="data:")
        return await asyncio.to_thread(inspect_picture, data, "data:")
    try:
        reply = await fetcher.get(url, max_bytes)
    except Failed as problem:
        return _failure(problem)
    return await asyncio.to_thread(inspect_picture, reply.body, reply.url)


def _failure(problem: Failed) -> Outcome:
    return Outcome(status=FAILED, reason=problem.reason, final=problem.final)


def inspect_picture(data: bytes, url: str) -> Outcome:
    """Return the outcome for a file that came from `url`: saved as a PNG if it is a square picture, or why not."""
    png = io.BytesIO()
    try:
        picture = open_picture(data, ICON_SIDE)
        if max(picture.size) > MAX_SIDE:
            return Outcome(status=UNREADABLE, reason=f"wider or higher than {MAX_SIDE} px", url=url)
        picture = ImageOps.exif_transpose(picture)
        if picture.width != picture.height:
            return Outcome(status=NOT_SQUARE, url=url, width=picture.width, height=picture.height)
        if picture.mode not in PNG_MODES:
            picture = picture.convert("RGB")
        picture.save(png, "PNG", compress_level=3)
    except Image.UnidentifiedImageError:
        return Outcome(status=UNREADABLE, reason="not a raster picture", url=url)
    except Exception:  # noqa: BLE001 - codecs raise all kinds.
        return Outcome(status=UNREADABLE, reason="damaged", url=url)
    return Outcome(status=SAVED, url=url, width=picture.width, height=picture.height, png=png.getvalue())
