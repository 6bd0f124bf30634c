"""`impasto prune`: deleting a project's caches and resume state."""

from pathlib import Path

from impasto_core.files import remove
from impasto_core.state import CACHES, RESUMABLE, exclusive, state_root


def prune(resumable: bool) -> int:
    """Delete the caches, and if asked the state of crawls and training runs. Return the number of bytes deleted."""
    freed_bytes = 0
    for kind in CACHES + RESUMABLE if resumable else CACHES:
        for entry in sorted((state_root() / kind).glob("*")):
            if entry.name.endswith(".lock"):
                continue  # Another process may hold it.
            freed_bytes += _size_bytes(entry)
            if kind in RESUMABLE and entry.is_dir():
                with exclusive(kind, entry.name):
                    remove(entry)
            else:
                remove(entry)
    return freed_bytes


def _size_bytes(entry: Path) -> int:
    return sum(path.stat().st_size for path in (entry, *entry.rglob("*")) if path.is_file())
