"""The guard against overwriting: Impasto replaces only what it wrote itself and can make again.

Every file whose path a user chose is written through an `OutputKind`. Stored folders are written through
`folders.FolderFormat`, which applies the same rule to each file in them.
"""

import filecmp
import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, staged

log = logging.getLogger("impasto")

# It is hidden, so that a command that reads a folder of pictures does not take the earlier ones too.
EARLIER = ".earlier"
MARK_WINDOW_BYTES = 4096

Recogniser = Callable[[Path], bool]


def has_mark(*marks: str) -> Recogniser:
    """Return a recogniser for files that have one of `marks` within 4 KiB of their start or their end."""

    def recognise(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(MARK_WINDOW_BYTES)
            file.seek(max(0, path.stat().st_size - MARK_WINDOW_BYTES))
            end = file.read()
        return any(mark.encode() in start or mark.encode() in end for mark in marks)

    return recognise


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that commands write, and the rule for what such a file may replace.

        METRICS = OutputKind("metrics file", has_mark("impasto-metrics"))
        METRICS.check(out)  # Before the work, so that a mistake shows at once.
        with METRICS.write(out) as partial:
            partial.write_text(text)

    `is_ours` tells whether an existing file is one of this kind that Impasto wrote. Without it, only an empty file is
    replaced. `keeps_earlier` is for files that the same command cannot make again, such as a picture that was drawn
    under other conditions: a file that differs from its successor moves to the folder `.earlier` beside it.
    """

    name: str
    is_ours: Recogniser | None = None
    keeps_earlier: bool = False

    def check(self, path: Path, inputs: Iterable[Path | None] = ()) -> None:
        """Raise an ImpastoError unless a file of this kind may be written to `path` by a run that reads `inputs`."""
        check_apart(path, inputs)
        check_parents(path)
        if not os.path.lexists(path):
            return
        if path.is_file() and path.stat().st_size == 0:
            return  # An empty file, as `mktemp` or a full disk leaves it, holds nothing to lose.
        if self.is_ours is None:
            raise ImpastoError(f"{path} already exists. Delete it, or choose another name.")
        if not path.is_file() or not self.is_ours(path):
            raise ImpastoError(
                f"{path} exists, and Impasto did not write it as a {self.name}. Move it away, or choose another name."
            )

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path to write to, which becomes `path` if the block succeeds and the rule allows it."""
        self.check(path)
        with staged(path) as partial:
            yield partial
            # A file may have appeared while the block ran.
            self.check(path)
            if self.keeps_earlier and _would_be_lost(path, partial):
                _set_aside(path)


def check_apart(output: Path, inputs: Iterable[Path | None]) -> None:
    """Raise an ImpastoError if one of a run's `inputs` is its `output`, or lies inside it."""
    for source in inputs:
        if source is not None and source.resolve().is_relative_to(output.resolve()):
            relation = "is" if source.resolve() == output.resolve() else "lies inside"
            raise ImpastoError(f"The input {source} {relation} the output {output}. Keep the two apart.")


def check_parents(path: Path) -> None:
    """Raise an ImpastoError if a file stands where `path` needs a folder."""
    for parent in path.parents:
        if parent.is_dir():
            return
        if os.path.lexists(parent):
            raise ImpastoError(f"{path} cannot be written, because {parent} is no folder. Choose another name.")


def _would_be_lost(earlier: Path, successor: Path) -> bool:
    return earlier.exists() and earlier.stat().st_size > 0 and not filecmp.cmp(earlier, successor, shallow=False)


def _set_aside(path: Path) -> None:
    """Move a file to `.earlier`, under a name that only a file with the same contents can have."""
    folder = path.parent / EARLIER
    folder.mkdir(exist_ok=True)
    path.replace(folder / f"{path.stem}-{content_digest(path)}{path.suffix}")
    _announce_once(folder.absolute())


@functools.cache
def _announce_once(folder: Path) -> None:
    log.info(f"Moved earlier files of the same names to {folder}.")
