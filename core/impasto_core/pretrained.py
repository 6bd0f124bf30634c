"""The one error for pretrained weights that cannot be had, whichever library loads them."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager

from safetensors import SafetensorError

from impasto_core.errors import ImpastoError

# What huggingface_hub, safetensors, torch and transformers raise for weights that are absent, damaged or unfit.
LOADING_ERRORS = (OSError, ValueError, RuntimeError, EOFError, SafetensorError, pickle.UnpicklingError)
MAX_CAUSE_LENGTH = 300


@contextmanager
def loading_pretrained(name: object, setting: str) -> Iterator[None]:
    """Turn a failure to download or read pretrained weights within the block into an ImpastoError.

    `name` is the repository or the local path that is loaded. `setting` is the key or flag through which the user
    can give a local copy. Impasto never falls back to other weights, because its results would silently change.
    """
    try:
        yield
    except ImpastoError:
        raise
    except LOADING_ERRORS as error:
        raise ImpastoError(
            f"The pretrained weights '{name}' could not be loaded: {first_line(error)}. "
            f"Check the name and the network, or set {setting} to a local copy."
        ) from None


def first_line(error: BaseException) -> str:
    """Return the start of a library's error message, which may run to pages, as a clause."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0][:MAX_CAUSE_LENGTH].rstrip(".:")
