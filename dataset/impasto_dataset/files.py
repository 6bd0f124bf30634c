"""Writing outputs whole or not at all, and the versioned JSON files that head them."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from impasto_dataset.errors import ImpastoError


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


@dataclass(frozen=True)
class FolderFormat:
    """A kind of stored folder, headed by a JSON file that names the format and its version."""

    kind: str
    version: int
    header: str
    entries: tuple[str, ...]

    def holds(self, folder: Path) -> bool:
        try:
            return json.loads((folder / self.header).read_bytes())["format"] == f"impasto-{self.kind}"
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def read_header(self, folder: Path) -> dict[str, Any]:
        if not self.holds(folder):
            cause = f"it has no valid {self.header}" if folder.exists() else "it does not exist"
            raise ImpastoError(f"{folder} is not an Impasto {self.kind}: {cause}. Give a {self.kind}'s folder.")
        header = json.loads((folder / self.header).read_bytes())
        del header["format"]
        if (version := header.pop("version", None)) != self.version:
            raise ImpastoError(
                f"{folder} has {self.kind} format {version}; this Impasto reads {self.version}. Upgrade Impasto."
            )
        return header

    def write_header(self, folder: Path, header: dict[str, Any]) -> None:
        write_json(folder / self.header, {"format": f"impasto-{self.kind}", "version": self.version, **header})

    def check_writable(self, folder: Path) -> None:
        """Refuse, before any work is done, an output that would replace somebody else's files."""
        if folder.is_file():
            raise ImpastoError(f"{folder} is a file. Give a folder for the {self.kind}.")
        taken = [name for name in (self.header, *self.entries) if (folder / name).exists()]
        if taken and not self.holds(folder):
            raise ImpastoError(
                f"{folder} is not an Impasto {self.kind}, and writing one would replace its {taken[0]}. "
                "Choose another output folder."
            )

    @contextmanager
    def write(self, folder: Path) -> Iterator[Path]:
        """Yield an empty folder whose entries then replace this format's in `folder`; other files stay."""
        self.check_writable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            # The header leaves first and arrives last, so a reader never takes a mixture for whole.
            for name in (self.header, *self.entries):
                if (folder / name).exists():
                    (folder / name).rename(old / name)
            for name in (*self.entries, self.header):
                if (new / name).exists():
                    (new / name).rename(folder / name)


CRAWL = FolderFormat("crawl", 1, "crawl.json", ("metadata.parquet", "missing.parquet", "images", "artemis.csv"))
DATASET = FolderFormat(
    "dataset", 1, "manifest.json", ("items.parquet", "images", "embeddings", "report.md", "contact-sheet.png")
)
