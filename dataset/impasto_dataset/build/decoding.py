"""Decoding a whole source into cached image shards, accounting for every file."""

import hashlib
import json
import os
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import PIL
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest, write_json
from impasto_core.state import cached
from impasto_dataset import images
from impasto_dataset.readers.sources import Member
from impasto_dataset.settings import Fit
from impasto_dataset.shards import chunks, write_shard

SHARD_FILES, SHARD_BYTES = 8192, 1 << 30
MAX_QUEUED_BYTES = 1 << 28
Sized = tuple[images.Pixels, tuple[int, int]]


@dataclass(frozen=True)
class Picture:
    """A decoded file: its path in the source, its row in the shards, a hash of its pixels, and its own size."""

    id: str
    path: str
    row: int
    digest: str
    size: tuple[int, int]


@dataclass(frozen=True)
class Decoded:
    """`pictures` is sorted by id. `dropped` maps a file to the reason."""

    shards: list[Path]
    pictures: list[Picture]
    dropped: dict[str, str]


def decode_pictures(source: Path, members: list[Member], resolution: int, fit: Fit) -> Decoded:
    """Each shard is cached by its files, so an interrupted run keeps the shards that it finished."""
    decoder = (source.resolve(), resolution, fit, PIL.__version__, content_digest(Path(images.__file__)))
    shards = []
    digests: dict[str, tuple[str, int, int]] = {}
    dropped: dict[str, str] = {}
    with tqdm(desc="Decoding", total=len(members), unit=" files", disable=None) as progress:
        for some in chunks(members, min(SHARD_FILES, SHARD_BYTES // (3 * resolution**2))):
            key = digest(decoder, [(member.name, member.size, member.stamp) for member in some])
            folder = cached("images", key, partial(_write, some, resolution, fit, progress))
            index = json.loads((folder / "index.json").read_bytes())
            shards += [folder / "pixels.npy"] if index["digests"] else []
            digests |= index["digests"]
            dropped |= index["dropped"]
    if not digests:
        name, reason = next(iter(dropped.items()))
        raise ImpastoError(f"No picture in {source} could be read. For example, {name}: {reason}.")
    ids = _unique_ids(list(digests))
    pictures = [
        Picture(ids[path], path, row, pixels, (w, h)) for row, (path, (pixels, w, h)) in enumerate(digests.items())
    ]
    return Decoded(shards, sorted(pictures, key=lambda picture: picture.id), dropped)


def _unique_ids(paths: list[str]) -> dict[str, str]:
    """The file's stem where that is unique, otherwise its path."""
    stems = {path: PurePosixPath(path).stem for path in paths}
    uses = Counter([*stems.values(), *paths])
    return {path: stem if uses[stem] == 1 else path for path, stem in stems.items()}


def _write(members: list[Member], resolution: int, fit: Fit, progress: tqdm, folder: Path) -> None:
    digests, dropped = {}, {}

    def readable() -> Iterator[images.Pixels]:
        for member, result in _decode_in_order(members, resolution, fit):
            progress.update()
            try:
                pixels, size = result.result()
            except PIL.UnidentifiedImageError:
                dropped[member.name] = "not a picture in a supported format"
            except (MemoryError, ImpastoError):
                raise
            except Exception as error:  # noqa: BLE001 - codecs raise all kinds; each is reported.
                dropped[member.name] = f"unreadable: {error}"
            else:
                digests[member.name] = (hashlib.sha256(pixels.data).hexdigest()[:16], *size)
                yield pixels

    folder.mkdir()
    write_shard(folder / "pixels.npy", readable())
    write_json(folder / "index.json", {"digests": digests, "dropped": dropped})


def _decode_in_order(members: list[Member], resolution: int, fit: Fit) -> Iterator[tuple[Member, Future[Sized]]]:
    """One thread reads, as archives need; the others decode, with a bounded queue between them."""
    workers = min(os.cpu_count() or 1, 16)
    queue: deque[tuple[Member, Future[Sized]]] = deque()
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(workers) as decoders:

        def decode(data: Future[bytes]) -> Sized:
            return images.decode_with_size(data.result(), resolution, fit)

        for member in members:
            queue.append((member, decoders.submit(decode, reader.submit(_read, member))))
            while len(queue) > 4 * workers or sum(m.size for m, _ in queue) > MAX_QUEUED_BYTES:
                yield queue.popleft()
        yield from queue


def _read(member: Member) -> bytes:
    if member.size > images.MAX_FILE_BYTES:
        raise ValueError(f"larger than {images.MAX_FILE_BYTES >> 30} GiB")
    return member.read()
