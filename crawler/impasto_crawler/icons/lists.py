"""Reading a list of sites or of picture addresses, as people save it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bs4.dammit import EncodingDetector
from yarl import URL

from impasto_core.errors import ImpastoError
from impasto_core.inputs.tables import MAX_TABLE_BYTES, read_table

HOST = r"(?:[\w-]+\.)+(?:[^\W\d_]{2,}|xn--[\w-]+)\.?|\d{1,3}(?:\.\d{1,3}){3}|localhost|\[[\da-f:.]+\]"
SITE = re.compile(rf"https?://\S+|(?:{HOST})(?::\d+)?(?:/\S*)?", re.IGNORECASE)
FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "sensitive"), True) | dict.fromkeys(
    ("", "0", "0.0", "false", "no", "n"), False
)
ADDRESS = re.compile(
    rf"""(https?://\S+?)["']?(?:[\s,;|]+["']?({"|".join(map(re.escape, FLAGS))})["']?)?[\s,;|]*$""", re.IGNORECASE
)
# A spreadsheet's error, such as #N/A, in the first cell does not start a comment.
COMMENT = re.compile(r'"?#(?![A-Z/0]+[!?]?"?[,;\t])')
MAX_LINE = 8192


@dataclass(frozen=True)
class Entry:
    """`name` is as listed. `urls` are tried in turn; there are none if the line names no address."""

    name: str
    urls: tuple[str, ...]
    is_sensitive: bool = False


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    if not path.is_file():
        raise ImpastoError(f"There is no list at {path}. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ImpastoError(f"{path} is larger than the limit for a list, {MAX_TABLE_BYTES >> 30} GiB.")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise ImpastoError(f"{path} is an archive or a spreadsheet. Unpack it, or save it as CSV.")
    with path.open(encoding=EncodingDetector.strip_byte_order_mark(start)[1] or "utf-8", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if (text := line[:MAX_LINE].strip("\ufeff \t\n\xa0")).strip(',;"') and not COMMENT.match(text):
                yield number, text


def _valid(*urls: str) -> tuple[str, ...]:
    try:
        return tuple(str(parsed) for url in urls if (parsed := URL(url)).host and parsed.port)
    except ValueError:
        return ()


def read_sites(path: Path) -> Iterator[Entry]:
    """Each line's first cell that is a domain or an address. Lines above the first such are headings."""
    has_begun = False
    for _, line in _lines(path):
        cells = [cell.strip("\"' \xa0") for cell in re.split(r"[,;|\t]|(?<=^\d)\s|(?<=\d\d)\s|(?<=\d\.)\s|\s#", line)]
        if site := next(filter(SITE.fullmatch, cells), None):
            urls = _valid(site) if "://" in site else _valid(f"https://{site}", f"http://{site}")
            has_begun = True
            yield Entry(urls[0].removeprefix("https://" * ("://" not in site)).rstrip("/") if urls else site, urls)
        elif has_begun:
            yield Entry(line[:200], ())


def read_addresses(path: Path) -> Iterator[Entry]:
    """An address on each line, and perhaps a flag after it; or a table with the columns `url` and `sensitive`."""
    for number, line in _lines(path):
        if re.search(r"""(^|[,;|\t])\s*["']?url["']?\s*($|[,;|\t])""", line, re.IGNORECASE):
            yield from _from_table(path)
            return
        if "://" in line or number > 50:
            break
    has_begun = False
    for number, line in _lines(path):
        # A bare word after a comma is more likely a flag that we do not know than the end of an address.
        if (found := ADDRESS.search(line)) and not re.search(r"\.\w{3,4}[,;]\w+$", found[1]):
            has_begun = True
            yield Entry(found[1], _valid(found[1]), FLAGS[(found[2] or "").lower()])
        elif "://" in line:
            raise ImpastoError(
                f"{path}, line {number}: write an http(s) address, then nothing, or 1 if it is sensitive."
            )
        elif has_begun:
            yield Entry(line[:200], ())


def _from_table(path: Path) -> Iterator[Entry]:
    table = read_table(path, ["url"])
    named = [name for name in table.columns if "sensitive" in name or name in ("flag", "nsfw")]
    flags = table.strings(named[0]) if named else [""] * len(table.lines)
    for line, url, flag in zip(table.lines, table.strings("url"), flags, strict=True):
        if flag.lower() not in FLAGS:
            raise ImpastoError(f"{path}, line {line}: '{flag}' does not say whether it is sensitive. Write 1 or 0.")
        yield Entry(url, _valid(url) if url.lower().startswith(("http://", "https://")) else (), FLAGS[flag.lower()])
