"""Reading a WikiArt painting page."""

import json
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from parsel import Selector

from impasto_core.inputs.names import tidy


@dataclass(frozen=True)
class Page:
    """Values as the site spells them. `image_url` is the reduced copy on show; `scans` are other originals."""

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
    """None if this is no painting's page. Menus and other works repeat the markup, so selectors stay in scope."""
    document = Selector(html)
    blocks = document.css("div.wiki-layout-artwork-info")
    block = blocks[0] if blocks else document
    articles = block.css("article") if blocks else block.css("""article[ng-init*="trackPageView('painting'"]""")
    article = articles[:1]
    titles, painters = _texts(article.css("h3")), _texts(article.css("h5 a"))
    if not titles or not painters:
        return None
    record = _painting_json(block)

    def row(label: str) -> list[str]:
        return _texts(article.xpath(".//li[starts-with(normalize-space(s), $label)]//a", label=label))

    return Page(
        title=titles[0],
        painter=painters[0],
        styles=row("Style"),
        genres=row("Genre"),
        tags=_texts(document.css("a.tags-cheaps__item__ref")),
        rights=_texts(block.css(".copyright-wrapper .copyright")),
        image_url=block.css("img[itemprop=image]::attr(src)").get(),
        original_image_url=record.get("image"),
        scans=[scan["image"] for scan in record.get("images") or []],
    )


def parse_list(body: bytes) -> dict[str, str]:
    """One page of a painter's list of works, as image file name to page address."""
    try:
        works = json.loads(body)["Paintings"] or []
        return {file_name(w["image"]): w["paintingUrl"] for w in works if w["paintingUrl"].startswith("/en/")}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def file_name(url: str) -> str:
    """`a(1)` of `…/a(1).jpg!Large.jpg`."""
    return PurePosixPath(unquote(urlsplit(url).path).partition("!")[0]).stem.lower()


def _texts(elements: Any) -> list[str]:
    return list(dict.fromkeys(filter(None, (tidy(element.xpath("string()").get()) for element in elements))))


def _painting_json(block: Selector) -> dict[str, Any]:
    script = block.css(".wiki-layout-painting-info-bottom::attr(ng-init)").get("")
    try:
        return json.JSONDecoder().raw_decode(script, script.index("{"))[0]
    except ValueError:
        return {}
