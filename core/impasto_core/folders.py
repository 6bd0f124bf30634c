"""Stored folders, which are versioned, written by one run at a time, and replaced whole or not at all."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from impasto_core.errors import ImpastoError
from impasto_core.files import PARTIAL_PREFIX, digest, files_under, remove, write_json
from impasto_core.formats import Format, Header
from impasto_core.outputs import check_apart, check_parents
from impasto_core.state import lock

# New files are written to the first subfolder. Renaming it to the second is the moment at which they count.
BEING_WRITTEN = f"{PARTIAL_PREFIX}new"
READY = f"{PARTIAL_PREFIX}ready"
FORMER_HEADER = ".former-header"


@dataclass(frozen=True)
class FolderFormat(Format):
    """A kind of folder that Impasto stores, such as a dataset.

        with DATASET.claim(out, inputs=[images]):
            ...  # The long work.
            with DATASET.write(out) as folder:
                ...  # Write the files to `folder`.
                DATASET.write_header(folder, {...})

    `header` names a JSON file that gives the format, its version and the files that Impasto wrote. Only those files
    are ever replaced or deleted, so a user's own files may lie among them. `entries` are names that every such folder
    may need, which lets `claim` refuse somebody else's folder before the work begins.

    `find_unheaded` is for a kind that was once stored without a header. Given such a folder, it returns the files
    that it recognises as Impasto's.
    """

    header: str
    entries: tuple[str, ...]
    find_unheaded: Callable[[Path], Iterable[Path]] | None = None

    def holds(self, folder: Path) -> bool:
        """Tell whether `folder` has a header of this kind, of any version."""
        return self._parse(folder / self.header) is not None

    def read_header(self, folder: Path) -> Header:
        """Return what was given to `write_header`, migrated to the current version."""
        stored = self._parse(folder / self.header)
        if stored is None:
            cause = f"it has no valid {self.header}" if folder.exists() else "it does not exist"
            raise ImpastoError(f"{folder} is not an Impasto {self.kind}: {cause}. Give a {self.kind}'s folder.")
        header = {key: value for key, value in stored.items() if key not in ("format", "version", "files")}
        return self.upgrade(header, stored.get("version"), folder)

    def write_header(self, folder: Path, header: Header) -> None:
        """Write the header of a new folder, listing every file that is in it now as Impasto's."""
        files = sorted(files_under(folder) - {self.header})
        stored = {"format": f"impasto-{self.kind}", "version": self.version, **header, "files": files}
        write_json(folder / self.header, stored)

    def files(self, folder: Path) -> set[str]:
        """Return the relative names of the files in `folder` that Impasto wrote, apart from the header."""
        if self.find_unheaded and folder.is_dir() and not self.holds(folder):
            return {path.relative_to(folder).as_posix() for path in self.find_unheaded(folder) if path.is_file()}
        return self._listed_in(folder / self.header) & files_under(folder)

    @contextmanager
    def claim(self, folder: Path, inputs: Iterable[Path | None] = ()) -> Iterator[None]:
        """Keep other runs from writing `folder` during the block.

        This refuses at once a folder that is somebody else's, or that holds one of the run's `inputs`. It also
        finishes a replacement that an earlier run was killed in the middle of.
        """
        check_apart(folder, inputs)
        check_parents(folder)
        if folder.is_file():
            raise ImpastoError(f"{folder} is a file. Give a folder for the {self.kind}.")
        locks = platformdirs.user_cache_path("impasto") / "locks"
        with lock(locks / digest(folder.resolve()), f"Another run is writing {folder}"):
            if (folder / READY).exists():
                self._commit(folder)
            if not self.holds(folder) and not self.files(folder):
                self._check_free(folder, [self.header, *self.entries])
            yield

    @contextmanager
    def write(self, folder: Path) -> Iterator[Path]:
        """Yield an empty folder, whose files replace Impasto's files in the claimed `folder` if the block succeeds."""
        new = folder / BEING_WRITTEN
        remove(new)
        new.mkdir(parents=True)
        try:
            yield new
            ours = self.files(folder)
            if self.holds(folder):
                ours.add(self.header)
            self._check_free(folder, sorted(files_under(new) - ours))
            if ours and self.header not in ours:
                write_json(new / FORMER_HEADER, {"format": f"impasto-{self.kind}", "files": sorted(ours)})
            new.rename(folder / READY)
        finally:
            remove(new)
        self._commit(folder)

    def _parse(self, path: Path) -> Header | None:
        """Return the contents of a header of this kind, or None if `path` is anything else."""
        try:
            header = json.loads(path.read_bytes())
            return header if header["format"] == f"impasto-{self.kind}" else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _listed_in(self, header_path: Path) -> set[str]:
        header = self._parse(header_path) or {}
        return set(header.get("files", ()))

    def _check_free(self, folder: Path, names: Iterable[str]) -> None:
        for name in names:
            check_parents(folder / name)
            if os.path.lexists(folder / name):
                raise ImpastoError(
                    f"Writing a {self.kind} to {folder} would replace its {name}, which Impasto did not write. "
                    "Move it away, or choose another output folder."
                )

    def _commit(self, folder: Path) -> None:
        """Move the ready files into place. After a kill at any point, calling this again finishes the job.

        The old header leaves first and the new one arrives last, so no reader finds a header over mixed files.
        """
        ready = folder / READY
        if (ready / self.header).exists():
            if (folder / self.header).exists():
                (folder / self.header).replace(ready / FORMER_HEADER)
            new_files = self._listed_in(ready / self.header)
            outdated = self._listed_in(ready / FORMER_HEADER) - new_files
            for name in outdated & files_under(folder):
                (folder / name).unlink()
            not_yet_moved = new_files & files_under(ready)
            for name in [*not_yet_moved, self.header]:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (ready / name).replace(folder / name)
        remove(ready)


# These two are here because one package writes them and another, which may not import it, reads them.
CRAWL = FolderFormat("crawl", 1, "crawl.json", ("metadata.parquet", "missing.parquet"))
DATASET = FolderFormat(
    "dataset",
    2,
    "manifest.json",
    ("items.parquet", "images", "embeddings", "report.md", "contact-sheet.png"),
    # Version 2 only added keys, and the default of each is what version 1 did.
    migrations={1: dict},
)
