"""The logo paper's clean-up (Sage et al. 2018, supplement, section 4). It only leaves pictures out of a dataset."""

import io
import json
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from impasto_core.errors import ImpastoError, suggest
from impasto_core.files import content_digest, digest, write_json
from impasto_core.state import cached
from impasto_dataset.build.decoding import SHARD_BYTES, SHARD_FILES, Decoded, Picture
from impasto_dataset.images import Pixels
from impasto_dataset.settings import CleanSettings
from impasto_dataset.shards import Shards, chunks, write_shard
from impasto_dataset.sheets import sheet

WHITE = 250
FACE_SIDE, SHEET_ROWS, SHEET_COLUMNS = 96, 30, 10


@dataclass(frozen=True)
class Cleaned:
    """`decoded` lacks the dropped pictures. The two orders list (measure, row), from the best to the worst."""

    decoded: Decoded
    by_bytes: list[tuple[int, int]]
    by_white: list[tuple[float, int]]


def png_bytes(pixels: Pixels) -> int:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.tell()


def white_share(pixels: Pixels) -> float:
    return float((pixels.min(axis=2) >= WHITE).mean())


@cache
def _face_detector() -> Any:
    if not find_spec("skimage"):
        raise ImpastoError("The face filter needs scikit-image. Install Impasto with its extra `logos`.")
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename())


def has_face(pixels: Pixels) -> bool:
    """A frontal face that fills at least a quarter of the width, as on a profile picture."""
    grey = np.asarray(Image.fromarray(pixels).convert("L").resize((FACE_SIDE,) * 2, Image.Resampling.BICUBIC))
    return bool(_face_detector().detect_multi_scale(grey, 1.15, 1, (FACE_SIDE // 4,) * 2, grey.shape))


def _measured(measure: Callable[[Pixels], float], pictures: list[Picture], shards: Shards) -> list[Any]:
    """Cached, so that trying another cut is quick."""

    def write(path: Path) -> None:
        def some(group: list[Picture]) -> list[float]:
            return [measure(shards.take([picture.row])[0]) for picture in group]

        with ThreadPoolExecutor() as pool:
            write_json(path, [value for values in pool.map(some, chunks(pictures, 256)) for value in values])

    key = digest(measure.__name__, [picture.digest for picture in pictures], content_digest(Path(__file__)))
    return json.loads(cached("images", f"{key}.json", write).read_bytes())


def clean(decoded: Decoded, settings: CleanSettings, resolution: int) -> Cleaned:
    """Each picture is dropped for the first reason that applies, unless `settings.keep` names it."""
    shards, remaining, dropped = Shards(decoded.shards), decoded.pictures, dict(decoded.dropped)
    ids, keep = [picture.id for picture in remaining], set(settings.keep)
    if unknown := keep.difference(ids):
        raise ImpastoError(f"clean.keep names no picture '{min(unknown)}'. {suggest(min(unknown), ids[:100_000])}")

    def drop(reasons: dict[Picture, str]) -> list[Picture]:
        dropped.update({picture.path: reason for picture, reason in reasons.items() if picture.id not in keep})
        return [picture for picture in remaining if picture.path not in dropped]

    if settings.square:
        remaining = drop({p: "not square" for p in remaining if p.size[0] != p.size[1]})
    if settings.sharp:
        remaining = drop({p: "scaled up" for p in remaining if min(p.size) < resolution})
    if settings.duplicates:
        first = {p.digest: p for p in reversed(remaining)}
        remaining = drop({p: f"duplicate: of {first[p.digest].id}" for p in remaining if first[p.digest] is not p})
    if settings.faces:
        remaining = drop(
            {p: "a face" for p, found in zip(remaining, _measured(has_face, remaining, shards), strict=True) if found}
        )
    sizes, whites = (
        dict(zip(remaining, each, strict=True))
        for each in map(partial(_measured, pictures=remaining, shards=shards), (png_bytes, white_share))
    )
    worst = settings.worst_bytes or np.inf
    middle = [p for p in remaining if (settings.clean_bytes or 0) < sizes[p] <= worst]
    orders = sorted((sizes[p], p.row) for p in remaining), sorted(((whites[p], p.row) for p in middle), reverse=True)
    too_dark = {p: "too little white" for p in middle if whites[p] < settings.min_white}
    remaining = drop({p: "too complex" for p in remaining if sizes[p] > worst} | too_dark)
    if not remaining:
        counts = Counter(reason.partition(":")[0] for reason in dropped.values())
        raise ImpastoError(f"The clean-up leaves no picture ({dict(counts)}). Loosen dataset.clean.")
    return Cleaned(replace(decoded, pictures=remaining, dropped=dropped), *orders)


def write_kept(kept: Decoded, folder: Path) -> Decoded:
    """Shards of the kept pictures alone, so that a dataset that is passed on holds none that were dropped."""
    folder.mkdir()
    source = Shards(kept.shards)
    groups = chunks(kept.pictures, min(SHARD_FILES, SHARD_BYTES // source.take([0]).nbytes))
    paths = [folder / f"{number:05d}.npy" for number in range(len(groups))]
    for path, group in zip(paths, groups, strict=True):
        write_shard(path, (source.take([picture.row])[0] for picture in group))
    return Decoded(paths, [replace(picture, row=row) for row, picture in enumerate(kept.pictures)], kept.dropped)


def write_sheets(cleaned: Cleaned, folder: Path, synthetic: bool) -> None:
    """Evenly spaced stretches of each order, labelled with the value at which to cut there."""
    shards = Shards(cleaned.decoded.shards)
    orders: list[tuple[str, str, str, list[Any]]] = [
        ("by-size.png", "By PNG size: choose clean_bytes and worst_bytes", "{:,} bytes", cleaned.by_bytes),
        ("by-white.png", "Between those two, by white: choose min_white", "{:.3f} white", cleaned.by_white),
    ]
    for name, title, label, order in orders:
        # The unwanted pictures are few and lie at the far end, so the rows crowd towards it.
        places = 1 - np.linspace(1, 0, SHEET_ROWS) ** 2
        starts = sorted({int(place * max(0, len(order) - SHEET_COLUMNS)) for place in places if order})
        rows = [
            (
                f"{label.format(order[at][0])}; {1 - at / len(order):.1%} from here on",
                shards.take([row for _, row in order[at : at + SHEET_COLUMNS]]),
            )
            for at in starts
        ]
        if rows:
            sheet(rows, title, synthetic, cell=48, flow=False).save(folder / name)
