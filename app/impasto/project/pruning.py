"""`impasto prune`: finding and deleting a project's caches, resume state and earlier models."""

from dataclasses import dataclass
from pathlib import Path

from impasto_core.files import remove
from impasto_core.state import CACHES, MODELS, RESUMABLE, exclusive, state_root

DESCRIPTIONS = {
    "images": "the cache of decoded pictures",
    "embeddings": "the cache of text embeddings",
    "features": "the cache of features",
    "imports": "the cache of converted .pkl files",
}


@dataclass(frozen=True)
class Prunable:
    """Something that can be deleted. Its `paths` lie in the subfolder `kind` of `.impasto/`."""

    kind: str
    description: str
    paths: list[Path]

    @property
    def size_bytes(self) -> int:
        """The size of all its files."""
        return sum(size_on_disk(path) for path in self.paths)

    def delete(self) -> None:
        """Delete it, or raise an ImpastoError if a run or a crawl is using it."""
        for path in self.paths:
            if self.kind in RESUMABLE and path.is_dir():
                with exclusive(self.kind, path.name):
                    remove(path)
            else:
                remove(path)


def find_prunable(resumable: bool, models: bool) -> list[Prunable]:
    """List the caches, and if asked the state of crawls and training runs, and the earlier models."""
    found = [Prunable(kind, DESCRIPTIONS.get(kind, f"the cache of {kind}"), _entries(kind)) for kind in CACHES]
    if resumable:
        found.append(Prunable("crawls", "the state of crawls", _entries("crawls")))
        for run in _entries("checkpoints"):
            found.append(Prunable("checkpoints", f"the checkpoints and snapshots of the run {run.name}", [run]))
    if models:
        found += _earlier_models()
    return [prunable for prunable in found if prunable.paths]


def size_on_disk(path: Path) -> int:
    """Return the size in bytes of a file, or of all files in a folder."""
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def format_size(size_bytes: int) -> str:
    """Show a size in megabytes."""
    return f"{size_bytes / 1e6:,.1f} MB"


def _entries(kind: str) -> list[Path]:
    # Another process may hold a lock.
    return [entry for entry in sorted((state_root() / kind).glob("*")) if not entry.name.endswith(".lock")]


def _earlier_models() -> list[Prunable]:
    """List every kept model that is not in `models/` now."""
    from impasto.project.catalogue import list_models

    return [
        Prunable(MODELS, f"the earlier model {entry.address}", [entry.folder])
        for entry in list_models()
        if not entry.is_current
    ]
