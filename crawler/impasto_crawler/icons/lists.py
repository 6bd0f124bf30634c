"""Reading a list of sites or of picture addresses, as people save it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bs4.dammit import EncodingDetector
from yarl import URL

from impasto_core.errors import ImpastoError
from impasto_core.inputs.tables import MAX_TABLE_BYTES, read_table

MAX_LINE_LENGTH = 8192
MAX_NAME_LENGTH = 200
HEADER_SEARCH_LINES = 50
ZIP_AND_GZIP_SIGNATURES = (b"PK\x03\x04", b"\x1f\x8b")

# The ways of saying whether a picture is sensitive.
FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "sensitive"), True),
    **dict.fromkeys(("", "0", "0.0", "false", "no", "n"), False),
}
ANY_FLAG = "|".join(re.escape(flag) for flag in FLAGS)

SITE = re.compile(
    r"""
    https?://\S+
    | (?:
        (?:[\w-]+\.)+ (?:[^\W\d_]{2,} | xn--[\w-]+) \.?  # A domain,
        | \d{1,3} (?:\.\d{1,3}){3}                       # an IPv4 address,
        | localhost
        | \[ [\da-f:.]+ \]                               # or an IPv6 address,
    ) (?::\d+)? (?:/\S*)?                                # and perhaps a port and a path.
    """,
    re.IGNORECASE | re.VERBOSE,
)
CELL_SEPARATOR = re.compile(
    r"""
    [,;|\t]
    | (?<=^\d)\s | (?<=\d\d)\s | (?<=\d\.)\s  # A space after a rank, such as `1`, `10` or `1.`.
    | \s\#                                    # The start of a comment.
    """,
    re.VERBOSE,
)
ADDRESS_AND_FLAG = re.compile(
    rf"""
    (?P<url> https?://\S+? ) ["']?
    (?: [\s,;|]+ ["']? (?P<flag> {ANY_FLAG} ) ["']? )?
    [\s,;|]* $
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A bare word after a file's extension and a comma is more likely a flag that we do not know than part of the address.
UNKNOWN_FLAG = re.compile(r"\.\w{3,4}[,;]\w+$")
URL_HEADING = re.compile(r"""(^|[,;|\t])\s*["']?url["']?\s*($|[,;|\t])""", re.IGNORECASE)
# A spreadsheet's error, such as #N/A, in the first cell does not start a comment.
COMMENT = re.compile(r'"?#(?![A-Z/0]+[!?]?"?[,;\t])')


@dataclass(frozen=True)
class Entry:
    """One line of a list. `name` is as listed, and `urls` are tried in turn; there are none if it names no address."""

    name: str
    urls: tuple[str, ...]
    is_sensitive: bool = False

    @property
    def host(self) -> str | None:
        """The host of the entry's addresses."""
        return URL(self.urls[0]).raw_host if self.urls else None


def read_sites(path: Path) -> Iterator[Entry]:
    """Yield for each line its first cell that is a domain or an address. Lines above the first such are headings."""
    is_past_headings = False
    for _, line in _numbered_lines(path):
        cells = (cell.strip("\"' \xa0") for cell in CELL_SEPARATOR.split(line))
        site = next((cell for cell in cells if SITE.fullmatch(cell)), None)
        if site:
            is_past_headings = True
            yield _site_entry(site)
        elif is_past_headings:
            yield Entry(line[:MAX_NAME_LENGTH], ())


def _site_entry(site: str) -> Entry:
    """Return the entry for an address, or for a bare domain, which is tried by HTTPS and then by HTTP."""
    has_scheme = "://" in site
    urls = _valid_urls(site) if has_scheme else _valid_urls(f"https://{site}", f"http://{site}")
    if not urls:
        return Entry(site, ())
    name = urls[0] if has_scheme else urls[0].removeprefix("https://")
    return Entry(name.rstrip("/"), urls)


def read_addresses(path: Path) -> Iterator[Entry]:
    """Yield the entries of a file with an address on each line and perhaps a flag after it.

    The file may also be a table with the columns `url` and `sensitive`.
    """
    if _has_url_heading(path):
        yield from _read_address_table(path)
        return
    is_past_headings = False
    for number, line in _numbered_lines(path):
        match = ADDRESS_AND_FLAG.search(line)
        if match and not UNKNOWN_FLAG.search(match["url"]):
            is_past_headings = True
            flag = (match["flag"] or "").lower()
            yield Entry(match["url"], _valid_urls(match["url"]), is_sensitive=FLAGS[flag])
        elif "://" in line:
            raise ImpastoError(
                f"{path}, line {number}: write an http(s) address, then nothing, or 1 if it is sensitive."
            )
        elif is_past_headings:
            yield Entry(line[:MAX_NAME_LENGTH], ())


def _has_url_heading(path: Path) -> bool:
    for number, line in _numbered_lines(path):
        if URL_HEADING.search(line):
            return True
        if "://" in line or number > HEADER_SEARCH_LINES:
            break
    return False


def _read_address_table(path: Path) -> Iterator[Entry]:
    table = read_table(path, ["url"])
    flag_columns = [name for name in table.columns if "sensitive" in name or name in ("flag", "nsfw")]
    flags = table.strings(flag_columns[0]) if flag_columns else [""] * len(table.lines)
    for line, url, flag in zip(table.lines, table.strings("url"), flags, strict=True):
        if flag.lower() not in FLAGS:
            raise ImpastoError(f"{path}, line {line}: '{flag}' does not say whether it is sensitive. Write 1 or 0.")
        urls = _valid_urls(url) if url.lower().startswith(("http://", "https://")) else ()
        yield Entry(url, urls, is_sensitive=FLAGS[flag.lower()])


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that is neither empty nor a comment."""
    if not path.is_file():
        raise ImpastoError(f"There is no list at {path}. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ImpastoError(f"{path} is larger than the limit for a list, {MAX_TABLE_BYTES >> 30} GiB.")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(ZIP_AND_GZIP_SIGNATURES):
        raise ImpastoError(f"{path} is an archive or a spreadsheet. Unpack it, or save it as CSV.")
    _, encoding = EncodingDetector.strip_byte_order_mark(start)
    with path.open(encoding=encoding or "utf-8", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            text = line[:MAX_LINE_LENGTH].strip("\ufeff \t\n\xa0")
            is_empty = not text.strip(',;"')
            if not is_empty and not COMMENT.match(text):
                yield number, text


def _valid_urls(*urls: str) -> tuple[str, ...]:
    """Return the addresses in their normal form, without any that lacks a host or is malformed."""
    try:
        parsed = [URL(url) for url in urls]
        return tuple(str(url) for url in parsed if url.host and url.port)
    except ValueError:
        return ()
