"""Decoding a whole source into cached image shards, accounting for every file."""

import hashlib
import json
import os
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import PIL
from tqdm import tqdm

from impasto_dataset import images
from impasto_dataset.errors import ImpastoError
from impasto_dataset.files import content_digest, digest, write_json
from impasto_dataset.settings import Fit
from impasto_dataset.shards import write_shards
from impasto_dataset.sources import Member, is_picture, open_source
from impasto_dataset.state import cached

MAX_QUEUED_BYTES = 1 << 28


@dataclass(frozen=True)
class Picture:
    """A decoded file: its path in the source, its row in the shards, and a hash of its pixels."""

    id: str
    path: str
    row: int
    digest: str


@dataclass(frozen=True)
class Decoded:
    """`pictures` is sorted by id. `dropped` maps a file to the reason; `others` are no pictures by name."""

    shards: Path
    pictures: list[Picture]
    dropped: dict[str, str]
    others: list[str]


def decode_source(source: Path, resolution: int, fit: Fit) -> Decoded:
    with open_source(source) as everything:
        # Of two archive members with one name the later counts, as when unpacking.
        members = list({member.name: member for member in everything if is_picture(member.name)}.values())
        if not members:
            raise ImpastoError(f"{source} holds no picture files (JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF).")
        listing = [(member.name, member.size, member.stamp) for member in members]
        decoder = (PIL.__version__, content_digest(Path(images.__file__)))
        key = digest(source.resolve(), listing, resolution, fit, decoder)
        folder = cached("images", key, lambda path: _write(path, members, resolution, fit))
    index = json.loads((folder / "index.json").read_bytes())
    if not index["digests"]:
        name, reason = next(iter(index["dropped"].items()))
        raise ImpastoError(f"No picture in {source} could be read. For example, {name}: {reason}.")
    ids = _unique_ids(list(index["digests"]))
    pictures = [Picture(ids[path], path, row, pixels) for row, (path, pixels) in enumerate(index["digests"].items())]
    others = [member.name for member in everything if not is_picture(member.name)]
    return Decoded(folder / "images", sorted(pictures, key=lambda p: p.id), index["dropped"], others)


def _unique_ids(paths: list[str]) -> dict[str, str]:
    """The file's stem where that is unique, otherwise its path."""
    stems = {path: PurePosixPath(path).stem for path in paths}
    uses = Counter([*stems.values(), *paths])
    return {path: stem if uses[stem] == 1 else path for path, stem in stems.items()}


def _write(folder: Path, members: list[Member], resolution: int, fit: Fit) -> None:
    digests, dropped = {}, {}

    def readable() -> Iterator[images.Pixels]:
        results = _decode_in_order(members, resolution, fit)
        for member, result in tqdm(results, "Decoding", len(members), unit=" files", disable=None):
            try:
                pixels = result.result()
            except PIL.UnidentifiedImageError:
                dropped[member.name] = "not a picture in a supported format"
            except MemoryError:
                raise
            except Exception as error:  # noqa: BLE001 - codecs raise all kinds; each is reported.
                dropped[member.name] = f"unreadable: {error}"
            else:
                digests[member.name] = hashlib.sha256(pixels.data).hexdigest()[:16]
                yield pixels

    write_shards(folder / "images", readable())
    write_json(folder / "index.json", {"digests": digests, "dropped": dropped})


def _decode_in_order(
    members: list[Member], resolution: int, fit: Fit
) -> Iterator[tuple[Member, Future[images.Pixels]]]:
    """One thread reads, as archives need; the others decode, with a bounded queue between them."""
    workers = min(os.cpu_count() or 1, 16)
    queue: deque[tuple[Member, Future[images.Pixels]]] = deque()
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(workers) as decoders:

        def decode(data: Future[bytes]) -> images.Pixels:
            return images.decode(data.result(), resolution, fit)

        for member in members:
            queue.append((member, decoders.submit(decode, reader.submit(_read, member))))
            while len(queue) > 4 * workers or sum(m.size for m, _ in queue) > MAX_QUEUED_BYTES:
                yield queue.popleft()
        yield from queue


def _read(member: Member) -> bytes:
    if member.size > images.MAX_FILE_BYTES:
        raise ValueError(f"larger than {images.MAX_FILE_BYTES >> 30} GiB")
    return member.read()
