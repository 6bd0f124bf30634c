"""Choosing fonts that have the letters of a text, among Pillow's own and those installed on this machine."""

import os
import sys
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

from PIL import ImageFont

from impasto_core.inputs.names import without_accents

Font = ImageFont.FreeTypeFont

FONT_SIZE = 14
FONT_SUFFIXES = (".ttf", ".otf", ".ttc")
# No font has this character, so each draws its "missing" box for it.
NO_SUCH_CHARACTER = "\U0010ffff"


@cache
def default_font() -> Font:
    """Return the font that comes with Pillow, which has little beyond ASCII but is the same everywhere."""
    font = ImageFont.load_default(FONT_SIZE)
    assert isinstance(font, Font)
    return font


def runs(text: str) -> list[tuple[str, Font]]:
    """Cut a text into pieces, each with a font that can draw it.

    One font for the whole text is preferred, because joined scripts and those written from right to left are laid out
    a piece at a time. A letter that no font has loses its accents.
    """
    font = _font_for(frozenset(text))
    if font:
        return [(text, font)]
    pieces = []
    for font, characters in groupby(text, key=lambda character: _font_for(frozenset(character))):
        piece = "".join(characters)
        pieces.append((piece, font) if font else (without_accents(piece), default_font()))
    return pieces


@lru_cache(maxsize=4096)
def _font_for(characters: frozenset[str]) -> Font | None:
    # Rare characters come first, since they rule most fonts out. Spaces and joiners have no shape to look for.
    visible = sorted((each for each in characters if unicodedata.category(each) not in ("Zs", "Cf")), reverse=True)
    return next((font for font in _fonts() if all(_has(font, character) for character in visible)), None)


def _fonts() -> Iterator[Font]:
    yield default_font()
    yield from filter(None, map(_load, _installed_files()))


@lru_cache(maxsize=1 << 16)
def _has(font: Font, character: str) -> bool:
    def shape(text: str) -> tuple[object, ...]:
        mask = font.font_variant(layout_engine=ImageFont.Layout.BASIC).getmask(text)
        return mask.size, bytes(mask)

    return shape(character) != shape(NO_SUCH_CHARACTER)


@cache
def _load(path: Path) -> Font | None:
    try:
        return ImageFont.truetype(path, FONT_SIZE)
    except OSError:
        # The file is damaged, or is a bitmap font such as most emoji fonts, which come in fixed sizes.
        return None


@cache
def _installed_files() -> list[Path]:
    """Return the font files of this machine, with upright sans-serif faces of regular weight first."""
    if sys.platform == "win32":
        roots = [Path(os.environ["WINDIR"]), Path(os.environ["LOCALAPPDATA"], "Microsoft", "Windows")]
        folders = [root / "Fonts" for root in roots]
    elif sys.platform == "darwin":
        folders = [Path("/System/Library/Fonts"), Path("/Library/Fonts"), Path.home() / "Library/Fonts"]
    else:
        shared = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
        own = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
        folders = [Path(root, "fonts") for root in (own, *shared.split(":"))] + [Path.home() / ".fonts"]

    def preference(path: Path) -> tuple[bool, bool, str]:
        name = path.stem.lower()
        styles = ("bold", "italic", "oblique", "light", "thin", "black", "mono", "condensed", "lastresort")
        return any(style in name for style in styles), "sans" not in name, name

    files = [path for folder in folders for path in folder.rglob("*") if path.suffix.lower() in FONT_SUFFIXES]
    return sorted(files, key=preference)
