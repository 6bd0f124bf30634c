"""Listing the files of a folder, a tar archive or a zip archive, so that they can be read in place."""

import os
import posixpath
import re
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL, DATASET

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".ico")
# Pictures that Pillow cannot decode are listed as dropped, not passed over as if they were notes.
PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, ".heic", ".heif", ".jxl", ".svg", ".psd")
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
ARCHIVE_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)

# Links to folders can multiply the paths to a file without end, so a folder is read under this many names at most.
MAX_NAMES_OF_A_FOLDER = 16
MAX_LINK_HOPS = 40
ZIP_ENCRYPTED = 0x1
ZIP_UTF8_NAME = 0x800
# Python keeps a byte of a file name that is not UTF-8 as a lone surrogate.
UNDECODED_BYTE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Member:
    """One file of a source.

    `name` is its `normal_path` there, and `stamp` changes when its contents do. It has a `path` if it lies on disk.
    """

    name: str
    size: int
    stamp: object
    read: Callable[[], bytes]
    path: Path | None = None


@dataclass
class Listing:
    """All that a source holds: the files that can be read, by name, and what cannot, with the reason.

    `hidden` counts the hidden files and folders. `archives` names the archives whose files were listed as if each had
    been unpacked into a folder of that name.
    """

    members: dict[str, Member] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    hidden: int = 0
    archives: set[str] = field(default_factory=set)

    def add(self, member: Member) -> None:
        """List a file. Of two with one name the later counts, as it does when an archive is unpacked."""
        if _is_hidden(member.name):
            self.hidden += 1
            return
        if member.name in self.members:
            self.drop(member.name, "a later file has the same name")
        self.members[member.name] = member

    def drop(self, name: str, reason: str) -> None:
        """Record a file or a folder that cannot be read."""
        if _is_hidden(name):
            self.hidden += 1
            return
        number = 1
        unique_name = name
        while unique_name in self.dropped or unique_name in self.members:
            number += 1
            unique_name = f"{name} ({number})"
        self.dropped[unique_name] = reason


def normal_path(name: str) -> str:
    """Return a path with forward slashes and composed characters, whichever system wrote it.

    A byte that is not UTF-8 is written as in a URL, so that different names stay different.
    """
    text = UNDECODED_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)
    text = unicodedata.normalize("NFC", text.replace("\\", "/"))
    # Most names need no more, and there may be millions.
    if text.startswith(("./", "/")) or text.endswith(("/", "/.")) or "//" in text or "/./" in text:
        return str(PurePosixPath(text))
    return text


def is_picture(name: str) -> bool:
    """Tell whether a file name ends in the suffix of a picture format."""
    return name.lower().endswith(PICTURE_SUFFIXES)


def common_folder(names: list[str]) -> str:
    """Return the folder that holds all of these paths, with its closing slash, or '' if there is none."""
    if not names:
        return ""
    # Whatever the first and the last in alphabetical order share, all between them share too.
    *folders, _ = min(names).split("/")
    last = max(names)
    shared = ""
    for folder in folders:
        if not last.startswith(f"{shared}{folder}/"):
            break
        shared += f"{folder}/"
    return shared


@contextmanager
def open_source(path: Path) -> Iterator[Listing]:
    """List the files under `path`, in the order that is quickest to read. They can be read until the block ends.

    A folder that holds archives and next to no pictures, as WebDataset's shards do, stands for their contents.
    """
    if not path.exists():
        raise ImpastoError(f"There are no images at {path}. Give a folder, tar or zip with --images.")
    listing = Listing()
    with closing(_ArchiveReader()) as reader:
        if path.is_dir():
            _list_folder(path, "", listing, Counter(), ancestors=())
            _unpack_archives(listing, reader)
        elif path.suffix.lower() == ".parquet":
            listing.add(_file_member(path, path.name))
        else:
            _list_archive(path, "", listing, reader)
        yield listing


def _is_hidden(name: str) -> bool:
    return any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in name.split("/"))


def _file_member(path: Path, name: str) -> Member:
    status = path.stat()
    return Member(name, status.st_size, (status.st_mtime_ns, status.st_mode), path.read_bytes, path)


def _list_folder(
    folder: Path, prefix: str, listing: Listing, visits: Counter[Path], ancestors: tuple[Path, ...]
) -> None:
    """List a folder's files and then its subfolders, following links. `prefix` is its name in the source."""
    # Impasto's own outputs may lie among the pictures, and their contact sheets are not training data.
    if DATASET.holds(folder) or (prefix and CRAWL.holds(folder)):
        return
    real_folder = folder.resolve()
    visits[real_folder] += 1
    if real_folder in ancestors or visits[real_folder] > MAX_NAMES_OF_A_FOLDER:
        listing.drop(prefix, "a link to a folder that is read already")
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        if not prefix:
            raise ImpastoError(f"The folder {folder} cannot be listed: {error.strerror}.") from None
        listing.drop(prefix, f"a folder that cannot be listed: {error.strerror}")
        return

    subfolders = {}
    for entry in entries:
        name = normal_path(prefix + entry.name)
        try:
            mode = entry.stat().st_mode
        except OSError as error:
            listing.drop(name, f"unreadable: {error.strerror}")
            continue
        if stat.S_ISREG(mode):
            listing.add(_file_member(folder / entry.name, name))
        elif stat.S_ISDIR(mode) and not _is_hidden(name):
            subfolders[folder / entry.name] = f"{name}/"
        else:
            listing.drop(name, "not a regular file")
    for subfolder, name in subfolders.items():
        _list_folder(subfolder, name, listing, visits, (*ancestors, real_folder))


def _unpack_archives(listing: Listing, reader: "_ArchiveReader") -> None:
    """Replace a folder's archives by their files, unless its pictures lie loose and the archives are only a backup."""
    archives = [member for member in listing.members.values() if ARCHIVE_SUFFIX.search(member.name)]
    pictures = [member for member in listing.members.values() if is_picture(member.name)]
    # One loose picture beside several shards is the banner of a README.
    if len(pictures) >= min(len(archives), 2):
        return
    for archive in archives:
        del listing.members[archive.name]
        name = ARCHIVE_SUFFIX.sub("", archive.name)
        listing.archives.add(name)
        assert archive.path is not None
        _list_archive(archive.path, f"{name}/", listing, reader)


class _ArchiveReader:
    """Reads files from archives. Only the last one used stays open, because a collection may have thousands."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._archive: tarfile.TarFile | zipfile.ZipFile | None = None

    def open(self, path: Path) -> tarfile.TarFile | zipfile.ZipFile:
        """Return the open archive at `path`."""
        if self._archive is None or self._path != path:
            self.close()
            self._archive = tarfile.open(path) if tarfile.is_tarfile(path) else zipfile.ZipFile(path)  # noqa: SIM115
            self._path = path
        return self._archive

    def read(self, path: Path, info: tarfile.TarInfo | zipfile.ZipInfo) -> bytes:
        """Return the contents of a regular file in the archive at `path`."""
        archive = self.open(path)
        if isinstance(archive, zipfile.ZipFile):
            assert isinstance(info, zipfile.ZipInfo)
            return archive.read(info)
        assert isinstance(info, tarfile.TarInfo)
        file = archive.extractfile(info)
        assert file is not None
        return file.read()

    def close(self) -> None:
        """Close the archive that is open, if any."""
        if self._archive is not None:
            self._archive.close()
            self._archive = None


def _list_archive(path: Path, prefix: str, listing: Listing, reader: _ArchiveReader) -> None:
    try:
        archive = reader.open(path)
        if isinstance(archive, zipfile.ZipFile):
            _list_zip(path, archive, prefix, listing, reader)
        else:
            _list_tar(path, archive, prefix, listing, reader)
    except ARCHIVE_ERRORS as error:
        raise ImpastoError(f"{path} is not a folder or a whole tar or zip archive: {error}.") from None


def _list_zip(path: Path, archive: zipfile.ZipFile, prefix: str, listing: Listing, reader: _ArchiveReader) -> None:
    for info in archive.infolist():
        if info.flag_bits & ZIP_ENCRYPTED:
            raise ImpastoError(f"{path} is encrypted. Unpack it with its password, and give the folder.")
        if not info.is_dir():
            name = normal_path(prefix + _zip_name(info))
            listing.add(Member(name, info.file_size, info.CRC, partial(reader.read, path, info)))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """Return a member's name. macOS and Info-ZIP write names in UTF-8 without setting the flag that says so."""
    if info.flag_bits & ZIP_UTF8_NAME:
        return info.filename
    try:
        return info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _list_tar(path: Path, archive: tarfile.TarFile, prefix: str, listing: Listing, reader: _ArchiveReader) -> None:
    """List a tar's files. A link stands for what it points to inside the archive, as it would once unpacked."""
    status = path.stat()
    stamp = (status.st_mtime_ns, status.st_ctime_ns)
    infos = [(normal_path(info.name), info) for info in archive if not info.isdir()]
    by_name = dict(infos)

    # These are the regular files, each under its own name and under that of every link to it.
    targets = {name: _link_target(name, by_name) for name in by_name}
    files = {
        name: by_name[target] for name, target in targets.items() if target in by_name and by_name[target].isfile()
    }

    def add(name: str, info: tarfile.TarInfo) -> None:
        listing.add(Member(prefix + name, info.size, stamp, partial(reader.read, path, info)))

    folder_links = Counter[str]()
    for name, info in infos:
        if info.isfile():
            add(name, info)
        elif name in files:
            add(name, files[name])
        elif not info.islnk() and not info.issym():
            listing.drop(prefix + name, "not a regular file")
        else:
            folder = targets[name]
            folder_links[folder] += 1
            is_followed = folder_links[folder] < MAX_NAMES_OF_A_FOLDER and not name.startswith(f"{folder}/")
            inner_files = _files_under(folder, files) if is_followed else {}
            for inner_name, file in inner_files.items():
                add(f"{name}/{inner_name}", file)
            if not inner_files:
                listing.drop(prefix + name, "a link to no other file in the archive")


def _link_target(name: str, infos: dict[str, tarfile.TarInfo]) -> str:
    """Return the name at which a chain of links in a tar ends."""
    for _ in range(MAX_LINK_HOPS):
        info = infos.get(name)
        if info is None or not (info.islnk() or info.issym()):
            break
        # A symbolic link is relative to its own folder, and a hard link to the top of the archive.
        base = posixpath.dirname(name) if info.issym() else ""
        name = posixpath.normpath(posixpath.join(base, normal_path(info.linkname)))
    return name


def _files_under(folder: str, files: dict[str, tarfile.TarInfo]) -> dict[str, tarfile.TarInfo]:
    if is_picture(folder):
        # This is a broken link to a file. There may be thousands, and each would search the whole archive.
        return {}
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): info for name, info in files.items() if name.startswith(prefix)}
