"""Saving latents as PNGs, labelled sheets and videos, and opening them again.

Every PNG carries a record of its latents, so that it can be edited further or drawn again.
"""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import tee
from os import PathLike
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from impasto.latents import Latent, check_count, shared_space
from impasto.model import Model
from impasto.output.drawing import centred, draw
from impasto.output.encoders import check_video, write_video
from impasto.output.files import PICTURE_FILE, VIDEO_SUFFIXES, check_output, video_comment
from impasto.output.layout import FrameLayout, SheetLayout, default_frame_side
from impasto.output.scaling import Scaling, Size, UpscalerPath
from impasto.projections import open_projection
from impasto.provenance import Record, read_record
from impasto.space import LatentSpace
from impasto_core.errors import ImpastoError
from impasto_dataset.sheets import PAPER, sheet
from impasto_training.storage.snapshots import keep_snapshot

# A notebook shows at most this many rows and columns of a board, at this size.
PREVIEW_COUNT = 12
PREVIEW_SIDE = 128

Item = TypeVar("Item")

DEFAULT_FPS = 12


@dataclass(frozen=True)
class Board:
    """Rows of latents, to be saved as a sheet, a video or a folder of pictures.

    `title` heads a sheet, and `rows` and `columns` are the labels in its margins. In a video, the columns are the
    frames, and the rows stand side by side.
    """

    cells: Sequence[Sequence[Latent]]
    title: str = ""
    rows: Sequence[str] = field(default_factory=list)
    columns: Sequence[str] = field(default_factory=list)

    def save(
        self,
        out: str | PathLike[str],
        fps: int = DEFAULT_FPS,
        size: Size | None = None,
        upscaler: UpscalerPath | None = None,
    ) -> None:
        """Write the board. The ending of `out` decides how.

        A .png is a labelled sheet, and a .gif or .mp4 is a video of `fps` frames a second. Any other name is a folder
        of PNGs that can be edited further. A video that ends on its first frame leaves the repeat out, so that it
        loops evenly. `size` and `upscaler` scale each picture, as in `Model.pictures`.
        """
        path = Path(out)
        check_output(path)
        scaling = Scaling.of(size, upscaler)
        space = shared_space(self._latents)
        suffix = path.suffix.lower()
        if suffix == ".png":
            self._save_sheet(space, path, scaling)
        elif suffix in VIDEO_SUFFIXES:
            self._save_video(space, path, fps, scaling)
        else:
            _save_pngs(space, self._files_in(path), scaling)

    @property
    def _latents(self) -> list[Latent]:
        return [latent for row in self.cells for latent in row]

    def _files_in(self, folder: Path) -> Iterator[tuple[Path, Latent]]:
        for row_index, row in enumerate(self.cells):
            for column_index, latent in enumerate(row):
                yield folder / f"row{row_index:02d}-{column_index:04d}.png", latent

    def _repr_png_(self) -> bytes | None:
        """A notebook shows the sheet. Of a large board, such as a video's, it shows evenly spaced rows and columns."""
        if not self._latents:
            return None
        preview = Board(
            cells=[_evenly_spaced(row) for row in _evenly_spaced(self.cells)],
            title=self.title,
            rows=_evenly_spaced(self.rows),
            columns=_evenly_spaced(self.columns),
        )
        file = io.BytesIO()
        preview._draw_sheet(shared_space(self._latents), Scaling(size=PREVIEW_SIDE, pixelated=True)).save(file, "PNG")
        return file.getvalue()

    def _draw_sheet(self, space: LatentSpace, scaling: Scaling) -> Image.Image:
        layout = SheetLayout.plan(self._latents, len(self._latents), scaling)
        row_labels = self.rows or [""] * len(self.cells)
        labelled_rows = []
        for label, row in zip(row_labels, self.cells, strict=True):
            tiles = [
                centred(picture, (layout.side, layout.side), PAPER) for picture in draw(space, row, layout.scaling)
            ]
            labelled_rows.append((label, np.stack([np.asarray(tile) for tile in tiles])))
        return sheet(labelled_rows, self.title, space.card.synthetic, layout.side, self.columns, flow=False)

    def _save_sheet(self, space: LatentSpace, path: Path, scaling: Scaling) -> None:
        picture = self._draw_sheet(space, scaling)
        record = Record.of(self.cells, scaling, title=self.title, rows=self.rows, columns=self.columns)
        _write_png(space, path, picture, record)

    def _save_video(self, space: LatentSpace, path: Path, fps: int, scaling: Scaling) -> None:
        frame_count = len(self.cells[0])
        if any(len(row) != frame_count for row in self.cells):
            raise ImpastoError("A video needs rows of equal length.")
        if frame_count > 2 and all(row[-1].looks_like(row[0]) for row in self.cells):
            frame_count -= 1
        layout = _plan_video(path, self._latents, len(self.cells), frame_count, fps, scaling)

        # Drawing in the order of the frames holds one batch in memory, however many rows there are.
        in_frame_order = (row[column] for column in range(frame_count) for row in self.cells)
        pictures = draw(space, in_frame_order, layout.scaling)
        frames = (layout.frame(next(pictures) for _ in self.cells) for _ in range(frame_count))
        write_video(path, frames, fps, video_comment(space.card))


def _evenly_spaced(items: Sequence[Item]) -> Sequence[Item]:
    return items[:: max(1, math.ceil(len(items) / PREVIEW_COUNT))]


def check_board(path: Path, examples: Sequence[Latent], row_count: int, picture_count: int, scaling: Scaling) -> None:
    """Raise an ImpastoError unless a board of this many pictures, shaped like the `examples`, fits in `path`.

    This takes no time, so a command calls it before it computes the board's latents.
    """
    check_output(path)
    suffix = path.suffix.lower()
    if suffix == ".png":
        SheetLayout.plan(examples, picture_count, scaling)
    elif suffix in VIDEO_SUFFIXES:
        _plan_video(path, examples, row_count, picture_count // row_count, DEFAULT_FPS, scaling)
    check_count(picture_count)


def _plan_video(
    path: Path, examples: Sequence[Latent], row_count: int, frame_count: int, fps: int, scaling: Scaling
) -> FrameLayout:
    if scaling.is_natural:
        scaling = Scaling(size=default_frame_side(examples), pixelated=True)
    layout = FrameLayout.plan(examples, row_count, scaling)
    check_video(path, layout.size, frame_count, fps)
    return layout


def save_pictures(
    model: Model, files: Iterable[tuple[Path, Latent]], size: Size | None = None, upscaler: UpscalerPath | None = None
) -> None:
    """Write each latent to its path as a PNG with its record. `size` and `upscaler` are as in `Model.pictures`."""
    _save_pngs(model.space, files, Scaling.of(size, upscaler))


def _save_pngs(space: LatentSpace, files: Iterable[tuple[Path, Latent]], scaling: Scaling) -> None:
    # Drawing reads a batch ahead of writing, so each gets an iterator of its own.
    files_to_draw, files_to_write = tee(files)
    pictures = draw(space, (latent for _, latent in files_to_draw), scaling)
    for picture, (path, latent) in zip(pictures, files_to_write, strict=True):
        _write_png(latent.space, path, picture, Record.of([[latent]], scaling))


def _write_png(space: LatentSpace, path: Path, picture: Image.Image, record: Record) -> None:
    # The record is of use only as long as its model exists.
    keep_snapshot(space.stored.folder)
    with PICTURE_FILE.write(path) as partial:
        picture.save(partial, "PNG", pnginfo=record.as_png_info(), compress_level=1)


def open_pictures(model: Model, path: str | PathLike[str]) -> list[Latent]:
    """Return the latents in a PNG that this model made: one for a picture, or those of a sheet row by row.

    A `projected_w.npz` of NVIDIA's projector opens too.
    """
    if Path(path).suffix.lower() == ".npz":
        return open_projection(model, Path(path))
    rows = read_record(path).latents(model)
    return [latent for row in rows for latent in row]


def regenerate(
    model: Model, path: Path, out: Path, size: Size | None = None, upscaler: UpscalerPath | None = None
) -> None:
    """Draw the picture or sheet at `path` again from its record alone, and write it to `out`.

    It has its recorded size unless `size` gives another. A record holds only the name of an upscaler, so a picture
    that was made with one needs `upscaler` again, or a new `size` to do without.
    """
    record = read_record(path)
    if record.upscaler and upscaler is None and size is None:
        raise ImpastoError(
            f"{path} was enlarged by {record.upscaler}. Give that file as --upscaler, or a --size to do without it."
        )
    size = record.size if size is None else size

    model = model.with_fingerprint(record.model)
    cells = record.latents(model)
    is_single_picture = record.title is None
    if is_single_picture and out.suffix.lower() == ".png":
        save_pictures(model, [(out, cells[0][0])], size, upscaler)
    else:
        Board(cells, record.title or "", record.rows, record.columns).save(out, size=size, upscaler=upscaler)
