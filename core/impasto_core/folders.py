"""Stored folders: versioned, written by one run at a time, replaced whole, and never at a foreign file's cost."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, write_json
from impasto_core.state import lock

NEW, READY = ".partial-new", ".partial-ready"


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@dataclass(frozen=True)
class FolderFormat:
    """`header` is a JSON file that names the format, its version and the files that belong to it."""

    kind: str
    version: int
    header: str
    entries: tuple[str, ...]

    def _header_at(self, path: Path) -> dict[str, Any] | None:
        try:
            header = json.loads(path.read_bytes())
            return header if header["format"] == f"impasto-{self.kind}" else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def holds(self, folder: Path) -> bool:
        return self._header_at(folder / self.header) is not None

    def read_header(self, folder: Path) -> dict[str, Any]:
        header = self._header_at(folder / self.header)
        if header is None:
            cause = f"it has no valid {self.header}" if folder.exists() else "it does not exist"
            raise ImpastoError(f"{folder} is not an Impasto {self.kind}: {cause}. Give a {self.kind}'s folder.")
        if (version := header.get("version")) != self.version:
            raise ImpastoError(
                f"{folder} has {self.kind} format {version}; this Impasto reads {self.version}. Upgrade Impasto."
            )
        return {key: value for key, value in header.items() if key not in ("format", "version", "files")}

    def write_header(self, folder: Path, header: dict[str, Any]) -> None:
        """Head `folder`, claiming the files that it holds now."""
        files = sorted(_files(folder) - {self.header})
        kind = {"format": f"impasto-{self.kind}", "version": self.version}
        write_json(folder / self.header, {**kind, **header, "files": files})

    @contextmanager
    def claim(self, folder: Path) -> Iterator[None]:
        """Hold `folder` for a whole run, and refuse at once one that belongs to somebody else."""
        locks = platformdirs.user_cache_path("impasto") / "locks"
        with lock(locks / digest(folder.resolve()), f"Another run is writing {folder}"):
            if folder.is_file():
                raise ImpastoError(f"{folder} is a file. Give a folder for the {self.kind}.")
            if (folder / READY).exists():
                self._commit(folder)
            if not self.holds(folder):
                self._refuse(folder, [name for name in (self.header, *self.entries) if (folder / name).exists()])
            yield

    @contextmanager
    def write(self, folder: Path) -> Iterator[Path]:
        """Yield an empty folder, whose files then replace those that we wrote to the claimed `folder` before."""
        shutil.rmtree(folder / NEW, ignore_errors=True)
        (folder / NEW).mkdir(parents=True)
        try:
            yield folder / NEW
            ours = {self.header, *self._listed(folder / self.header)}
            self._refuse(folder, [name for name in sorted(_files(folder / NEW) - ours) if (folder / name).exists()])
            (folder / NEW).rename(folder / READY)
        finally:
            shutil.rmtree(folder / NEW, ignore_errors=True)
        self._commit(folder)

    def files(self, folder: Path) -> set[str]:
        """Those that belong to it, besides the header."""
        return self._listed(folder / self.header) & _files(folder)

    def _listed(self, header: Path) -> set[str]:
        return set((self._header_at(header) or {}).get("files", ()))

    def _refuse(self, folder: Path, in_the_way: list[str]) -> None:
        if in_the_way:
            raise ImpastoError(
                f"Writing a {self.kind} to {folder} would replace its {in_the_way[0]}, which Impasto did not "
                "write. Choose another output folder."
            )

    def _commit(self, folder: Path) -> None:
        """The header leaves first and arrives last. After a kill, doing this again finishes the job."""
        ready, former = folder / READY, folder / READY / ".former-header"
        if (ready / self.header).exists():
            if (folder / self.header).exists():
                (folder / self.header).replace(former)
            new = self._listed(ready / self.header)
            for name in (self._listed(former) - new) & _files(folder):
                (folder / name).unlink()
            for name in [*(new & _files(ready)), self.header]:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (ready / name).replace(folder / name)
        shutil.rmtree(ready)


CRAWL = FolderFormat("crawl", 1, "crawl.json", ("metadata.parquet", "missing.parquet"))
DATASET = FolderFormat(
    "dataset", 1, "manifest.json", ("items.parquet", "images", "embeddings", "report.md", "contact-sheet.png")
)
