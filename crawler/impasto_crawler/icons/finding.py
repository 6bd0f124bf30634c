"""From one entry of a list to its picture (Sage et al. 2018, supplement, section 4)."""

import asyncio
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urljoin

from parsel import Selector
from PIL import Image, ImageOps
from w3lib.encoding import html_to_unicode
from w3lib.url import parse_data_uri

from impasto_core.inputs.pictures import open_picture
from impasto_crawler.icons.fetching import Failed, Fetcher
from impasto_crawler.icons.lists import Entry

MAX_PAGE_BYTES, MAX_ICON_BYTES, MAX_PICTURE_BYTES = 1 << 19, 2 << 20, 16 << 20
MAX_SIDE, MAX_LINKS, ICON = 4096, 4, 32
# From the best outcome to the worst.
STATUSES = SAVED, NOT_SQUARE, UNREADABLE, FAILED, SENSITIVE = "saved", "non-square", "unreadable", "failed", "sensitive"


@dataclass(frozen=True)
class Outcome:
    """`png` is the picture at its own size. One that is not `final` is tried again."""

    status: str
    reason: str = ""
    final: bool = True
    url: str | None = None
    width: int | None = None
    height: int | None = None
    png: bytes | None = None


def declared_icons(page: bytes, url: str) -> list[str]:
    """The page's raster icons, best first: proper icons before touch icons, and of those 32 px, then the largest."""
    html = Selector(html_to_unicode(None, page)[1] or " ", type="html")
    ranked = []
    for link in html.xpath("//link[@rel and @href]"):
        kinds, href = link.attrib["rel"].lower().split(), link.attrib["href"].strip()
        is_vector = "svg" in link.attrib.get("type", "") or re.search(r"\.svg($|[?#])|^data:image/svg", href.lower())
        if href and not is_vector and any(kind == "icon" or kind.startswith("apple-touch-icon") for kind in kinds):
            sides = [int(side) for side in re.findall(r"(\d{1,5})[xX]", link.attrib.get("sizes", ""))] or [ICON - 1]
            with suppress(ValueError):
                address = urljoin(urljoin(url, html.xpath("//base/@href").get("")), href)
                ranked.append((("icon" not in kinds, ICON not in sides, -max(sides)), address))
    return [address for _, address in sorted(ranked, key=lambda pair: pair[0])][:MAX_LINKS]


def judge(data: bytes, url: str) -> Outcome:
    try:
        picture = open_picture(data, ICON)
        if max(picture.size) > MAX_SIDE:
            return Outcome(UNREADABLE, f"wider or higher than {MAX_SIDE} px", url=url)
        picture, file = ImageOps.exif_transpose(picture), io.BytesIO()
        if picture.width != picture.height:
            return Outcome(NOT_SQUARE, "", True, url, *picture.size)
        (picture if picture.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else picture.convert("RGB")).save(
            file, "PNG", compress_level=3
        )
    except Image.UnidentifiedImageError:
        return Outcome(UNREADABLE, "not a raster picture", url=url)
    except Exception:  # noqa: BLE001 - codecs raise all kinds.
        return Outcome(UNREADABLE, "damaged", url=url)
    return Outcome(SAVED, "", True, url, picture.width, picture.height, file.getvalue())


async def _picture(fetcher: Fetcher, url: str, limit: int) -> Outcome:
    try:
        if url.lower().startswith("data:"):
            return await asyncio.to_thread(judge, parse_data_uri(url).data, "data:")
        url, data = await fetcher.get(url, limit)
    except Failed as problem:
        return Outcome(FAILED, problem.reason, problem.final)
    except ValueError:
        return Outcome(UNREADABLE, "damaged", url="data:")
    return await asyncio.to_thread(judge, data, url)


async def listed_picture(fetcher: Fetcher, entry: Entry) -> Outcome:
    return await _picture(fetcher, entry.urls[0], MAX_PICTURE_BYTES)


async def site_icon(fetcher: Fetcher, entry: Entry) -> Outcome:
    """The first usable of the declared icons and /favicon.ico; else the outcome that came nearest."""
    links, outcomes = [], []
    for url in entry.urls:
        try:
            url, page = await fetcher.get(url, MAX_PAGE_BYTES, cut=True)
            links = declared_icons(page, url)
            break
        except Failed as problem:
            if problem.reason == "no such host" or (problem.reason == "no connection" and url == entry.urls[-1]):
                return Outcome(FAILED, problem.reason, final=False)
            if problem.reason != "no connection":
                outcomes.append(Outcome(FAILED, problem.reason, problem.final))
                break
    for link in dict.fromkeys([*links, urljoin(url, "/favicon.ico")]):
        if (outcome := await _picture(fetcher, link, MAX_ICON_BYTES)).status == SAVED:
            return outcome
        outcomes.append(outcome)
    return min(outcomes, key=lambda outcome: (STATUSES.index(outcome.status), outcome.final))
