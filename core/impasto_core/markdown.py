"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence


def escape(text: object) -> str:
    """An underscore inside a word means nothing in Markdown, and stays as it is."""
    return re.sub(r"([\\`*\[\]<>|&!#~$@:]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(text).split()))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], limit: int | None = None) -> str:
    head, *lines = ("| " + " | ".join(map(escape, row)) + " |" for row in (headings, *rows))
    more = f"\n\nAnd {len(lines) - limit:,} more." if limit and len(lines) > limit else ""
    return "\n".join([head, "|---" * len(headings) + "|", *lines[:limit]]) + more
