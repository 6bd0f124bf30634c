"""Hashing files, and writing one whole or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def digest(*parts: object) -> str:
    """A short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def content_digest(path: Path) -> str:
    """A hash of a file, or of the names and contents of a folder's files."""
    if path.is_dir():
        children = sorted(child for child in path.iterdir() if child.name not in ("__pycache__", ".git"))
        return digest([(child.name, content_digest(child)) for child in children])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def weights_identity(name: str) -> str:
    """What identifies pretrained weights: a local copy's contents, otherwise the hub name."""
    return content_digest(Path(name)) if Path(name).exists() else name


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or a new folder, and rename it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)


def write_json(path: Path, value: object) -> None:
    with staged(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Share a file that nobody edits in place; copy it where the file system cannot link."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
