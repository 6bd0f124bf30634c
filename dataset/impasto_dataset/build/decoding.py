"""Decoding a whole source into cached image shards, accounting for every file."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

import PIL
from tqdm import tqdm

from impasto_core.cores import usable_cores
from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest, write_json
from impasto_core.inputs import pictures as picture_opening
from impasto_dataset import images
from impasto_dataset.build.cache import BuildCache
from impasto_dataset.readers.sources import Member
from impasto_dataset.settings import Fit
from impasto_dataset.shards import ImageShards, chunks, pixel_digest, write_shard

SHARD_FILES = 8192
SHARD_BYTES = 1 << 30
TASK_FILES = 16
TASK_BYTES = 1 << 18
MAX_QUEUED_BYTES = 1 << 28
MAX_THREADS = 16

# A cache entry is a folder with these two files.
PIXELS_FILE = "pixels.npy"
INDEX_FILE = "index.json"

PixelsAndSize = tuple[images.Pixels, tuple[int, int]]
DropReason = str
T = TypeVar("T")


@dataclass(frozen=True)
class Picture:
    """A decoded file: its `path` in the source, its `row` in the shards, its pixels' `digest` and its own size."""

    id: str
    path: str
    row: int
    digest: str
    width: int
    height: int


@dataclass(frozen=True)
class Decoded:
    """The `shards` of a source, its `pictures` sorted by id, and the reason for each file that was `dropped`."""

    shards: list[Path]
    pictures: list[Picture]
    dropped: dict[str, str]


def pictures_per_shard(resolution: int) -> int:
    """Return how many pictures of this resolution one shard holds at most."""
    return min(SHARD_FILES, SHARD_BYTES // (3 * resolution**2))


def decode_pictures(
    source: Path, members: list[Member], resolution: int, fit: Fit, root: str = "", cache: BuildCache | None = None
) -> Decoded:
    """Decode the `members` of a source. The folder `root`, which holds them all, is left out of their ids.

    Each shard is cached on its own, so an interrupted run keeps the shards that it finished. Without a `cache`, the
    shards are kept for as long as the source exists.
    """
    if cache is None:
        with BuildCache(source) as own_cache:
            return decode_pictures(source, members, resolution, fit, root, own_cache)

    code = [content_digest(Path(str(module.__file__))) for module in (images, picture_opening)]
    decoder = (source.resolve(), resolution, fit, PIL.__version__, code)
    shards = []
    decoded: dict[str, dict] = {}
    dropped: dict[str, str] = {}
    with tqdm(desc="Decoding", total=len(members), unit=" files", disable=None) as progress:
        for batch in chunks(members, pictures_per_shard(resolution)):
            key = digest(decoder, [(member.name, member.size, member.stamp) for member in batch])
            entry = cache.entry("images", key, partial(_write_entry, batch, resolution, fit, progress), _check_entry)
            index = _read_index(entry)
            if index["decoded"]:
                shards.append(entry / PIXELS_FILE)
            decoded |= index["decoded"]
            dropped |= index["dropped"]
    if not decoded:
        name, reason = next(iter(dropped.items()))
        raise ImpastoError(f"No picture in {source} could be read. For example, {name}: {reason}.")

    ids = _unique_ids(list(decoded), root)
    pictures = [Picture(id=ids[path], path=path, row=row, **facts) for row, (path, facts) in enumerate(decoded.items())]
    return Decoded(shards, sorted(pictures, key=lambda picture: picture.id), dropped)


def _unique_ids(paths: list[str], root: str) -> dict[str, str]:
    """Return each picture's id: its file's stem where that is unique, and otherwise its path under `root`."""
    stems = {path: PurePosixPath(path).stem for path in paths}
    relative_paths = {path: path.removeprefix(root) for path in paths}
    uses = Counter([*stems.values(), *relative_paths.values()])
    return {path: stem if uses[stem] == 1 else relative_paths[path] for path, stem in stems.items()}


def _write_entry(members: list[Member], resolution: int, fit: Fit, progress: tqdm, folder: Path) -> None:
    """Write a shard of the members that can be decoded, and an index of what became of each."""
    decoded = {}
    dropped = {}

    def readable_pictures() -> Iterator[images.Pixels]:
        for member, outcome in _decode_in_order(members, resolution, fit):
            progress.update()
            if isinstance(outcome, DropReason):
                dropped[member.name] = outcome
                continue
            pixels, (width, height) = outcome
            decoded[member.name] = {"digest": pixel_digest(pixels), "width": width, "height": height}
            yield pixels

    folder.mkdir()
    write_shard(folder / PIXELS_FILE, readable_pictures())
    write_json(folder / INDEX_FILE, {"decoded": decoded, "dropped": dropped})


def _read_index(entry: Path) -> dict[str, dict]:
    try:
        return json.loads((entry / INDEX_FILE).read_bytes())
    except ValueError:
        raise ImpastoError(f"{entry / INDEX_FILE} is damaged.") from None


def _check_entry(entry: Path) -> None:
    digests = [facts["digest"] for facts in _read_index(entry)["decoded"].values()]
    if digests:
        ImageShards([entry / PIXELS_FILE], digests).check_all()


def _decode_in_order(
    members: list[Member], resolution: int, fit: Fit
) -> Iterator[tuple[Member, PixelsAndSize | DropReason]]:
    """Yield each member with what became of it. One thread reads, as archives need, and the others decode.

    The queue between them is bounded in length and in bytes, so that memory does not grow with the collection.
    """
    threads = min(usable_cores(), MAX_THREADS)
    queue: deque[tuple[list[Member], Future[list[PixelsAndSize | DropReason]]]] = deque()

    def read(task: list[Member]) -> list[bytes | DropReason]:
        return [_attempt(_read, member) for member in task]

    def decode(files: Future[list[bytes | DropReason]]) -> list[PixelsAndSize | DropReason]:
        return [
            file if isinstance(file, DropReason) else _attempt(images.decode_with_size, file, resolution, fit)
            for file in files.result()
        ]

    def is_full() -> bool:
        queued_bytes = sum(member.size for task, _ in queue for member in task)
        return len(queue) > 4 * threads or queued_bytes > MAX_QUEUED_BYTES

    def finish_oldest() -> Iterator[tuple[Member, PixelsAndSize | DropReason]]:
        task, outcomes = queue.popleft()
        return zip(task, outcomes.result(), strict=True)

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(threads) as decoders:
        for task in _tasks(members):
            queue.append((task, decoders.submit(decode, reader.submit(read, task))))
            while is_full():
                yield from finish_oldest()
        while queue:
            yield from finish_oldest()


def _tasks(members: list[Member]) -> Iterator[list[Member]]:
    """Group small files, because handing one to another thread takes a good part of the time that decoding it does."""
    task: list[Member] = []
    for member in members:
        task.append(member)
        if len(task) == TASK_FILES or sum(member.size for member in task) >= TASK_BYTES:
            yield task
            task = []
    if task:
        yield task


def _attempt(step: Callable[..., T], *arguments: object) -> T | DropReason:
    """Return the result of reading or decoding one file, or else the reason for dropping that file."""
    try:
        return step(*arguments)
    except PIL.UnidentifiedImageError:
        return "not a picture in a supported format"
    except (MemoryError, ImpastoError):
        raise
    except Exception as error:  # noqa: BLE001 - codecs raise all kinds, and each is reported.
        return f"unreadable: {getattr(error, 'strerror', None) or error}"


def _read(member: Member) -> bytes:
    if member.size > images.MAX_FILE_BYTES:
        raise ValueError(f"larger than {images.MAX_FILE_BYTES >> 30} GiB")
    return member.read()
