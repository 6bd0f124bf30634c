"""The git-ignored `.impasto/` folder, which keeps resume state and caches outside DVC's outputs."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from impasto_core.errors import ImpastoError
from impasto_core.files import PARTIAL_PREFIX, digest, files_under, remove, sampled_digest, staged

log = logging.getLogger("impasto")

STATE = Path(".impasto")
# The subfolders. Deleting a cache costs only time; deleting resumable state loses a run's progress.
CACHES = ("images", "embeddings", "features", "imports")
RESUMABLE = ("crawls", "checkpoints")
# This one holds a copy of every trained model, which may be the only one.
MODELS = "models"


def project_root() -> Path:
    """Return the folder whose state this process uses, which is normally the working directory.

    `dvc exp run --temp` and `--queue` run in a throwaway copy of the project, under its `.dvc/`. State belongs to the
    project itself, which DVC names in DVC_ROOT.
    """
    if "DVC_ROOT" in os.environ:
        root = Path(os.environ["DVC_ROOT"])
        if Path.cwd().is_relative_to(root.resolve() / ".dvc"):
            return root
    return Path()


def state_root() -> Path:
    """Return the project's `.impasto/` folder, which may not exist yet."""
    return project_root() / STATE


def state_path(kind: str, key: str) -> Path:
    """Return where state of one kind lives for the inputs that `key` stands for, and create the folder above it."""
    root = state_root()
    (root / kind).mkdir(parents=True, exist_ok=True)
    if not (root / ".gitignore").exists():
        with staged(root / ".gitignore") as partial:
            partial.write_text("*\n")
    return root / kind / key


def cached(kind: str, key: str, make: Callable[[Path], object]) -> Path:
    """Return the path of the cache entry for `key`, which is a file or a folder.

    If the entry is missing or damaged, `make` writes it to the path that it is given. Each entry is sealed with a
    sampled hash of its files, so checking it takes the same short time whatever their size.
    """
    path = state_path(kind, key)
    seal = _seal_of(path)
    with FileLock(path.with_name(f".{key}.lock")):
        if path.exists() and seal.is_file():
            if _is_intact(path, seal):
                return path
            log.warning(f"The cache entry {path} is damaged, so it is made again.")
        # The lock allows a fixed name for the scratch folder, so what a killed run left there does not pile up.
        scratch = path.with_name(f"{PARTIAL_PREFIX}{key}")
        for outdated in (seal, path, scratch):
            remove(outdated)
        scratch.mkdir()
        try:
            make(scratch / key)
            (scratch / key).replace(path)
        finally:
            remove(scratch)
        with staged(seal) as partial:
            names = sorted(files_under(path)) if path.is_dir() else ["."]
            partial.write_text("\n".join([_sample(path, names), *names]), "utf-8")
    return path


def is_cached(kind: str, key: str) -> bool:
    """Tell whether `cached` would return the entry for `key` without making it."""
    path = state_path(kind, key)
    return _is_intact(path, _seal_of(path))


def _seal_of(entry: Path) -> Path:
    return entry.with_name(f".{entry.name}.seal")


def _sample(entry: Path, names: list[str]) -> str:
    return digest([sampled_digest(entry / name) for name in names])


def _is_intact(entry: Path, seal: Path) -> bool:
    """Tell whether the files that the seal names, after its hash, are unchanged. Stray files do not count."""
    try:
        expected, *names = seal.read_text("utf-8").split("\n")
        return _sample(entry, names) == expected
    except (OSError, ValueError):
        return False


@contextmanager
def lock(path: Path, conflict: str) -> Iterator[None]:
    """Hold a lock during the block, or raise an ImpastoError that begins with `conflict` if another process has it.

    The system releases the lock when its holder dies, so a killed run blocks nothing.
    """
    file_lock = FileLock(path, blocking=False)
    try:
        file_lock.acquire()
    except Timeout:
        raise ImpastoError(f"{conflict}. Wait for it, or stop it first.") from None
    try:
        yield
    finally:
        file_lock.release()


@contextmanager
def exclusive(kind: str, key: str) -> Iterator[Path]:
    """Yield a state folder that no other process uses meanwhile, cleared of what a killed run left half written."""
    folder = state_path(kind, key)
    folder.mkdir(exist_ok=True)
    with lock(folder / ".lock", f"Another run is using {folder}"):
        for partial in list(folder.rglob(f"{PARTIAL_PREFIX}*")):
            remove(partial)
        yield folder
