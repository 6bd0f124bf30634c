"""The git-ignored `.impasto/` folder: resume state and caches, kept outside DVC's outputs."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from impasto_core.errors import ImpastoError
from impasto_core.files import staged

STATE = Path(".impasto")
CACHES = ("images", "embeddings", "features")
RESUMABLE = ("crawls", "checkpoints")


def state_path(kind: str, key: str) -> Path:
    """Where state of one of the kinds above lives, for the inputs that `key` stands for."""
    (STATE / kind).mkdir(parents=True, exist_ok=True)
    if not (STATE / ".gitignore").exists():
        (STATE / ".gitignore").write_text("*\n")
    return STATE / kind / key


def cached(kind: str, key: str, make: Callable[[Path], object]) -> Path:
    """The cache entry for `key`. If there is none, `make` writes it at the path that it is given."""
    path = state_path(kind, key)
    with FileLock(path.with_name(f".{key}.lock")):
        if not path.exists():
            with staged(path) as partial:
                make(partial)
    return path


@contextmanager
def lock(path: Path, conflict: str) -> Iterator[None]:
    """Exclude other processes. The system releases the lock when its holder dies."""
    held = FileLock(path, blocking=False)
    try:
        held.acquire()
    except Timeout:
        raise ImpastoError(f"{conflict}. Wait for it, or stop it first.") from None
    try:
        yield
    finally:
        held.release()


@contextmanager
def exclusive(kind: str, key: str) -> Iterator[Path]:
    """A state folder that no other process uses meanwhile, cleared of what a killed run left half written."""
    folder = state_path(kind, key)
    folder.mkdir(exist_ok=True)
    with lock(folder / ".lock", f"Another run is using {folder}"):
        for partial in list(folder.rglob(".partial-*")):
            shutil.rmtree(partial)
        yield folder
