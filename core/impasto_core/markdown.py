"""Writing Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

_SPECIAL = re.compile(
    r"""
    [\\`*\[\]<>|&!#~$@:]  # Markdown's syntax, and GitHub's for mentions, emoji and formulas.
    | (?<![^\W_])_        # An underscore at the start of a word,
    | _(?![^\W_])         # or at its end. One inside a word means nothing.
    """,
    re.VERBOSE,
)


def escape(text: object) -> str:
    """Return `text` on one line, with a backslash before each character that Markdown would interpret."""
    one_line = " ".join(str(text).split())
    return _SPECIAL.sub(r"\\\g<0>", one_line)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], limit: int | None = None) -> str:
    """Return a Markdown table with escaped cells. Rows past `limit` are left out, and counted below it."""
    body = [_table_row(row) for row in rows]
    rule = "|---" * len(headings) + "|"
    lines = [_table_row(headings), rule, *body[:limit]]
    if limit and len(body) > limit:
        lines += ["", f"And {len(body) - limit:,} more."]
    return "\n".join(lines)


def _table_row(cells: Sequence[object]) -> str:
    return "| " + " | ".join(escape(cell) for cell in cells) + " |"
