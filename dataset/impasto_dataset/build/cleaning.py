"""The logo paper's clean-up (Sage et al. 2018, supplement, section 4). It only leaves pictures out of a dataset."""

import functools
import io
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from impasto_core.errors import ImpastoError, suggest
from impasto_core.files import content_digest, digest, write_json
from impasto_dataset.build.cache import BuildCache
from impasto_dataset.build.decoding import Decoded, Picture, pictures_per_shard
from impasto_dataset.images import Pixels
from impasto_dataset.settings import CleanSettings
from impasto_dataset.shards import Shards, chunks, shard_path, write_shard
from impasto_dataset.sheets import sheet

WHITE_LEVEL = 250
FACE_SEARCH_SIDE = 96
PICTURES_PER_TASK = 256
MAX_SUGGESTED_IDS = 100_000

SIZE_SHEET = "by-size.png"
WHITE_SHEET = "by-white.png"
SHEET_ROWS = 30
SHEET_COLUMNS = 10


class Measurement(NamedTuple):
    """One measure of the picture in a row of the shards."""

    value: float
    row: int


@dataclass(frozen=True)
class Cleaned:
    """What the clean-up `kept`, and the two orders from which a user chooses its cuts, each from best to worst."""

    kept: Decoded
    by_bytes: list[Measurement]
    by_white: list[Measurement]


def png_bytes(pixels: Pixels) -> int:
    """Return a picture's size as a PNG, which is the paper's measure of how complex it is."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.tell()


def white_share(pixels: Pixels) -> float:
    """Return the share of a picture's pixels that are white."""
    return float((pixels.min(axis=2) >= WHITE_LEVEL).mean())


def has_face(pixels: Pixels) -> bool:
    """Tell whether a frontal face fills at least a quarter of a picture's width, as on a profile picture."""
    size = (FACE_SEARCH_SIDE, FACE_SEARCH_SIDE)
    grey = np.asarray(Image.fromarray(pixels).convert("L").resize(size, Image.Resampling.BICUBIC))
    smallest = (FACE_SEARCH_SIDE // 4, FACE_SEARCH_SIDE // 4)
    faces = _face_detector().detect_multi_scale(grey, scale_factor=1.15, step_ratio=1, min_size=smallest, max_size=size)
    return bool(faces)


@functools.cache
def _face_detector() -> Any:
    if not find_spec("skimage"):
        raise ImpastoError("The face filter needs scikit-image. Install Impasto with its extra `logos`.")
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename())


class _Sieve:
    """The pictures that remain, and the reason for each that was dropped. Those whose ids are in `keep` always stay."""

    def __init__(self, decoded: Decoded, keep: Iterable[str], cache: BuildCache) -> None:
        self.remaining = decoded.pictures
        self.dropped = dict(decoded.dropped)
        self._keep = set(keep)
        self._shards = Shards(decoded.shards)
        self._cache = cache
        ids = [picture.id for picture in decoded.pictures]
        if unknown := sorted(self._keep.difference(ids)):
            hint = suggest(unknown[0], ids[:MAX_SUGGESTED_IDS])
            raise ImpastoError(f"clean.keep names no picture '{unknown[0]}'. {hint}")

    def drop(self, reasons: dict[Picture, str]) -> None:
        """Drop some pictures, each for its reason."""
        self.dropped |= {picture.path: reason for picture, reason in reasons.items() if picture.id not in self._keep}
        self.remaining = [picture for picture in self.remaining if picture.path not in self.dropped]

    def drop_if(self, reason: str, is_unwanted: Callable[[Picture], object]) -> None:
        """Drop the remaining pictures that are unwanted, all for one reason."""
        self.drop({picture: reason for picture in self.remaining if is_unwanted(picture)})

    def measure(self, measure: Callable[[Pixels], float]) -> dict[Picture, float]:
        """Return a measure of each remaining picture. It is cached, so that trying another cut is quick."""

        def measure_all(pictures: list[Picture]) -> list[float]:
            return [measure(self._shards.take([picture.row])[0]) for picture in pictures]

        def write(path: Path) -> None:
            with ThreadPoolExecutor() as pool:
                tasks = pool.map(measure_all, chunks(self.remaining, PICTURES_PER_TASK))
                write_json(path, [value for values in tasks for value in values])

        key = digest(measure.__name__, [picture.digest for picture in self.remaining], content_digest(Path(__file__)))
        values = json.loads(self._cache.entry("images", f"{key}.json", write).read_bytes())
        return dict(zip(self.remaining, values, strict=True))


def clean(decoded: Decoded, settings: CleanSettings, resolution: int, cache: BuildCache) -> Cleaned:
    """Drop each picture for the first reason that applies to it."""
    sieve = _Sieve(decoded, settings.keep, cache)
    if settings.square:
        sieve.drop_if("not square", lambda picture: picture.width != picture.height)
    if settings.sharp:
        sieve.drop_if("scaled up", lambda picture: min(picture.width, picture.height) < resolution)
    if settings.duplicates:
        sieve.drop(_duplicates(sieve.remaining))
    if settings.faces:
        sieve.drop_if("a face", sieve.measure(has_face).get)

    # Simple pictures stay and complex ones go. Of those between, logos differ from photographs by a white ground.
    sizes = sieve.measure(png_bytes)
    whites = sieve.measure(white_share)
    clean_bytes = settings.clean_bytes or 0
    worst_bytes = settings.worst_bytes or math.inf
    between = [picture for picture in sieve.remaining if clean_bytes < sizes[picture] <= worst_bytes]
    by_bytes = sorted(Measurement(sizes[picture], picture.row) for picture in sieve.remaining)
    by_white = sorted((Measurement(whites[picture], picture.row) for picture in between), reverse=True)
    sieve.drop_if("too complex", lambda picture: sizes[picture] > worst_bytes)
    sieve.drop({picture: "too little white" for picture in between if whites[picture] < settings.min_white})

    if not sieve.remaining:
        counts = Counter(reason.partition(":")[0] for reason in sieve.dropped.values())
        raise ImpastoError(f"The clean-up leaves no picture ({dict(counts)}). Loosen dataset.clean.")
    return Cleaned(Decoded(decoded.shards, sieve.remaining, sieve.dropped), by_bytes, by_white)


def _duplicates(pictures: list[Picture]) -> dict[Picture, str]:
    """Return the reason to drop each picture that has the same pixels as an earlier one."""
    originals: dict[str, Picture] = {}
    reasons = {}
    for picture in pictures:
        original = originals.setdefault(picture.digest, picture)
        if original is not picture:
            reasons[picture] = f"duplicate: of {original.id}"
    return reasons


def write_kept(kept: Decoded, resolution: int, folder: Path) -> list[Picture]:
    """Write shards of the kept pictures alone, and return those with their new rows.

    A dataset that is passed on then holds none of the pictures that were dropped, such as faces.
    """
    folder.mkdir()
    source = Shards(kept.shards)
    for number, pictures in enumerate(chunks(kept.pictures, pictures_per_shard(resolution))):
        write_shard(shard_path(folder, number), (source.take([picture.row])[0] for picture in pictures))
    return [replace(picture, row=row) for row, picture in enumerate(kept.pictures)]


def write_sheets(cleaned: Cleaned, folder: Path, synthetic: bool) -> None:
    """Write a sheet for each order that shows stretches of it, labelled with the value at which to cut there."""
    shards = Shards(cleaned.kept.shards)

    def write(name: str, title: str, order: list[Measurement], value_format: str) -> None:
        if not order:
            return
        # The unwanted pictures are few and lie at the far end, so the rows crowd towards it.
        positions = 1 - np.linspace(1, 0, SHEET_ROWS) ** 2
        last_start = max(0, len(order) - SHEET_COLUMNS)
        rows = []
        for start in sorted({int(position * last_start) for position in positions}):
            label = f"{value_format.format(order[start].value)}; {1 - start / len(order):.1%} from here on"
            stretch = order[start : start + SHEET_COLUMNS]
            rows.append((label, shards.take([measurement.row for measurement in stretch])))
        sheet(rows, title, synthetic, cell=48, flow=False).save(folder / name)

    write(SIZE_SHEET, "By PNG size: choose clean_bytes and worst_bytes", cleaned.by_bytes, "{:,} bytes")
    write(WHITE_SHEET, "Between those two, by white: choose min_white", cleaned.by_white, "{:.3f} white")
