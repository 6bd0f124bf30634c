"""The error for a user's mistake, and help in wording it."""

import difflib
from collections.abc import Iterable

MAX_LISTED_CHOICES = 12
NEAREST_CHOICES = 5


class ImpastoError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix."""


def suggest(wanted: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers all the choices if they are few, and otherwise those nearest to `wanted`."""
    names = list(choices)
    if not names:
        return "There are none."
    if len(names) <= MAX_LISTED_CHOICES:
        return f"Choose from: {', '.join(names)}."
    by_lowercase = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(wanted.lower(), by_lowercase, n=NEAREST_CHOICES, cutoff=0)
    return f"The nearest are: {', '.join(by_lowercase[name] for name in nearest)}."
