"""Reading WikiArt's painting pages and its lists of a painter's works."""

import json
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from parsel import Selector, SelectorList

from impasto_core.inputs.names import tidy


@dataclass(frozen=True)
class Page:
    """What a painting's page says, as the site spells it.

    `image_url` is the reduced copy on show, and `scans` are originals other than `original_image_url`.
    """

    title: str
    painter: str
    styles: list[str]
    genres: list[str]
    tags: list[str]
    rights: list[str]
    image_url: str | None
    original_image_url: str | None
    scans: list[str]


def parse_page(html: str) -> Page | None:
    """Return what a page says of its painting, or None if it is no painting's page."""
    document = Selector(html)
    # Menus and other works repeat the markup, so the selectors stay within the painting's own block.
    if blocks := document.css("div.wiki-layout-artwork-info"):
        block = blocks[0]
        article = block.css("article")[:1]
    else:
        block = document
        article = document.css("""article[ng-init*="trackPageView('painting'"]""")[:1]
    titles = _distinct_texts(article.css("h3"))
    painters = _distinct_texts(article.css("h5 a"))
    if not titles or not painters:
        return None

    def linked_values(label: str) -> list[str]:
        return _distinct_texts(article.xpath(".//li[starts-with(normalize-space(s), $label)]//a", label=label))

    record = _painting_json(block)
    return Page(
        title=titles[0],
        painter=painters[0],
        styles=linked_values("Style"),
        genres=linked_values("Genre"),
        tags=_distinct_texts(document.css("a.tags-cheaps__item__ref")),
        rights=_distinct_texts(block.css(".copyright-wrapper .copyright")),
        image_url=block.css("img[itemprop=image]::attr(src)").get(),
        original_image_url=record.get("image"),
        scans=[scan["image"] for scan in record.get("images") or []],
    )


def parse_list(body: bytes) -> dict[str, str]:
    """Return one page of a painter's list of works, as a mapping from image file name to page address."""
    try:
        works = json.loads(body)["Paintings"] or []
        return {
            file_name(work["image"]): work["paintingUrl"] for work in works if work["paintingUrl"].startswith("/en/")
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def file_name(url: str) -> str:
    """Return an image's name in lower case, without its extension or size: `a(1)` for `/A(1).jpg!Large.jpg`."""
    path = unquote(urlsplit(url).path)
    original = path.partition("!")[0]
    return PurePosixPath(original).stem.lower()


def _distinct_texts(elements: SelectorList[Selector]) -> list[str]:
    texts = (tidy(element.xpath("string()").get("")) for element in elements)
    return list(dict.fromkeys(text for text in texts if text))


def _painting_json(block: Selector) -> dict[str, Any]:
    """Return the object that the page's script assigns to `paintingJson`, which has the originals' addresses."""
    script = block.css(".wiki-layout-painting-info-bottom::attr(ng-init)").get("")
    try:
        record, _ = json.JSONDecoder().raw_decode(script, script.index("{"))
    except ValueError:
        return {}
    return record
