"""Hashing files, and writing a file whole or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DIGEST_LENGTH = 16
PARTIAL_PREFIX = ".partial-"
SAMPLED_BLOCKS = 64
BLOCK_BYTES = 4096


def digest(*parts: object) -> str:
    """Return a short hash of JSON-like values, which is the same in every process and on every machine."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def content_digest(path: Path) -> str:
    """Return a short hash of a file's contents, or of the names and contents of a folder's files."""
    if path.is_dir():
        children = sorted(child for child in path.iterdir() if child.name not in ("__pycache__", ".git"))
        return digest([(child.name, content_digest(child)) for child in children])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def sampled_digest(path: Path) -> str:
    """Return a short hash of a file's size and of evenly spaced blocks, the first and the last among them.

    It reads at most 256 KiB however large the file is. It notices a file that was truncated, and one in which
    either end, or any stretch of 1/60 of its length, was overwritten. A file of up to 256 KiB is read whole.
    """
    size = path.stat().st_size
    last_start = max(size - BLOCK_BYTES, 0)
    starts = {last_start * block // (SAMPLED_BLOCKS - 1) for block in range(SAMPLED_BLOCKS)}
    hasher = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in sorted(starts):
            file.seek(start)
            hasher.update(file.read(BLOCK_BYTES))
    return hasher.hexdigest()[:DIGEST_LENGTH]


def weights_identity(name: str) -> str:
    """Return what identifies pretrained weights: the hash of a local copy, or else their name on the hub."""
    path = Path(name)
    return content_digest(path) if path.exists() else name


def files_under(folder: Path) -> set[str]:
    """Return the relative names, with forward slashes, of the files in a folder and its subfolders."""
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary path at which to write a file or a new folder, and rename it to `path` on success.

    This replaces whatever file is at `path`. For a path that a user chose, use `outputs.OutputKind`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=PARTIAL_PREFIX) as scratch:
        partial = Path(scratch, path.name)
        yield partial
        partial.replace(path)


def write_json(path: Path, value: object) -> None:
    """Write `value` as indented JSON, whole or not at all. NaN is an error, because JSON has none."""
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    with staged(path) as partial:
        partial.write_text(text + "\n", "utf-8")


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Hard-link a file that nobody edits in place, or copy it where the file system cannot link."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if there is one at `path`."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
