"""Pictures and their descriptions as a versioned dataset."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from impasto_dataset.dataset import Dataset

__all__ = ["Dataset"]


def __getattr__(name: str) -> Any:
    """Import `Dataset` only when it is asked for, so that the command line can read settings without loading Arrow."""
    if name != "Dataset":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from impasto_dataset.dataset import Dataset

    return Dataset
