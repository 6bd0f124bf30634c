"""The picture files of a folder, a tar archive or a zip archive, read in place."""

import os
import tarfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL, DATASET

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".ico")
# Pictures that Pillow cannot decode are listed as dropped, not passed over as if they were notes.
PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, ".heic", ".heif", ".jxl", ".svg", ".psd")


@dataclass(frozen=True)
class Member:
    """One file. `stamp` changes when its contents do."""

    name: str
    size: int
    stamp: object
    read: Callable[[], bytes]


def normal_path(name: str) -> str:
    """Forward slashes and composed characters, whichever system wrote the name."""
    text = name.encode(errors="replace").decode().replace("\\", "/")
    return str(PurePosixPath(unicodedata.normalize("NFC", text)))


def is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_SUFFIXES)


@contextmanager
def open_source(path: Path) -> Iterator[list[Member]]:
    """Every visible file under `path`, in the order that is quickest to read."""
    if not path.exists():
        raise ImpastoError(f"There are no images at {path}. Give a folder, tar or zip with --images.")
    stamp = (path.stat().st_mtime_ns, path.stat().st_ctime_ns)
    try:
        if path.is_dir():
            yield _visible(_folder_members(path))
        elif path.suffix.lower() == ".parquet":
            yield [Member(path.name, path.stat().st_size, stamp, path.read_bytes)]
        elif tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                files = (info for info in tar if info.isfile())
                yield _visible(Member(normal_path(i.name), i.size, stamp, partial(_extract, tar, i)) for i in files)
        else:
            with zipfile.ZipFile(path) as archive:
                infos = (info for info in archive.infolist() if not info.is_dir())
                yield _visible(Member(_zip_name(i), i.file_size, i.CRC, partial(archive.read, i)) for i in infos)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise ImpastoError(f"{path} is not a folder or a whole tar or zip archive: {error}.") from None


def _visible(members: Iterator[Member]) -> list[Member]:
    return [
        member
        for member in members
        if not any((part[0] == "." and part != "..") or part == "__MACOSX" for part in member.name.split("/") if part)
    ]


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 names without setting the flag that says so."""
    try:
        return normal_path(info.filename if info.flag_bits & 0x800 else info.filename.encode("cp437").decode())
    except UnicodeError:
        return normal_path(info.filename)


def _extract(tar: tarfile.TarFile, info: tarfile.TarInfo) -> bytes:
    file = tar.extractfile(info)
    return file.read() if file else b""


def _folder_members(root: Path) -> Iterator[Member]:
    visited = set()
    for parent, folders, files in os.walk(root, followlinks=True):
        here = Path(parent)
        # Our own outputs may lie among the pictures; their sheets are not training data.
        is_output = DATASET.holds(here) or (here != root and CRAWL.holds(here))
        if is_output or here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(folder for folder in folders if not folder.startswith("."))
        prefix = here.relative_to(root).as_posix()
        for name in sorted(files):
            file = here / name
            status = file.stat() if file.exists() else file.lstat()
            yield Member(
                normal_path(f"{prefix}/{name}"), status.st_size, (status.st_mtime_ns, status.st_mode), file.read_bytes
            )
