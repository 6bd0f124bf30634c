"""The error for a user's mistake, and help in wording it."""

import difflib
from collections.abc import Iterable


class ImpastoError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix."""


def suggest(wanted: str, choices: Iterable[str]) -> str:
    """A sentence that offers all choices if they are few, otherwise the nearest."""
    names = list(choices)
    if len(names) <= 12:
        return f"Choose from: {', '.join(names)}." if names else "There are none."
    by_lowercase = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(wanted.lower(), by_lowercase, n=5, cutoff=0)
    return f"The nearest are: {', '.join(by_lowercase[name] for name in nearest)}."
