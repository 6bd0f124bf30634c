"""Saving latents as PNGs, labelled sheets and videos, and opening them again.

Every PNG carries a record of its latents, so that it can be edited further or drawn again.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import tee
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from impasto.latents import Latent, shared_space
from impasto.model import Model
from impasto.output.drawing import draw
from impasto.output.encoders import write_gif, write_mp4
from impasto.output.files import PICTURE_FILE, VIDEO_SUFFIXES, check_output, video_comment
from impasto.provenance import Record, read_record
from impasto.space import LatentSpace
from impasto_core.errors import ImpastoError
from impasto_dataset.sheets import sheet

MAX_SHEET_PICTURES = 1024
MAX_SHEET_PIXELS = 2**27
MAX_GIF_PIXELS = 2**30
# Small pictures are enlarged to about this many pixels in a video.
MIN_FRAME_SIDE = 256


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

    def save(self, out: str | PathLike[str], fps: int = 12) -> None:
        """Write the board. The ending of `out` decides how.

        A .png is a labelled sheet, and a .gif or .mp4 is a video of `fps` frames a second. Any other name is a folder
        of PNGs that can be edited further.
        """
        path = Path(out)
        check_output(path)
        space = shared_space([latent for row in self.cells for latent in row])
        suffix = path.suffix.lower()
        if suffix == ".png":
            self._save_sheet(space, path)
        elif suffix in VIDEO_SUFFIXES:
            self._save_video(space, path, fps)
        else:
            _save_pngs(space, self._files_in(path))

    def _files_in(self, folder: Path) -> Iterator[tuple[Path, Latent]]:
        for row_index, row in enumerate(self.cells):
            for column_index, latent in enumerate(row):
                yield folder / f"row{row_index:02d}-{column_index:04d}.png", latent

    def _save_sheet(self, space: LatentSpace, path: Path) -> None:
        resolution = space.generator.resolution
        cell_side = 96 if resolution <= 32 else max(resolution, 128)
        count = sum(len(row) for row in self.cells)
        capacity = min(MAX_SHEET_PICTURES, MAX_SHEET_PIXELS // cell_side**2)
        if count > capacity:
            raise ImpastoError(
                f"A sheet holds up to {capacity} of these pictures, not {count}. Write a folder or a video."
            )

        row_labels = self.rows or [""] * len(self.cells)
        labelled_rows = []
        for label, row in zip(row_labels, self.cells, strict=True):
            pixels = np.stack([np.asarray(picture) for picture in draw(space, row)])
            labelled_rows.append((label, pixels))
        picture = sheet(labelled_rows, self.title, space.card.synthetic, cell_side, self.columns, flow=False)

        record = Record.of(self.cells, title=self.title, rows=self.rows, columns=self.columns)
        with PICTURE_FILE.write(path) as partial:
            picture.save(partial, "PNG", pnginfo=record.as_png_info())

    def _save_video(self, space: LatentSpace, path: Path, fps: int) -> None:
        if len({len(row) for row in self.cells}) > 1:
            raise ImpastoError("A video needs rows of equal length.")
        is_gif = path.suffix.lower() == ".gif"
        pixel_count = sum(len(row) for row in self.cells) * max(space.generator.resolution, MIN_FRAME_SIDE) ** 2
        if is_gif and pixel_count > MAX_GIF_PIXELS:
            raise ImpastoError("These are too many frames for a GIF. Write an .mp4.")

        encode = write_gif if is_gif else write_mp4
        with PICTURE_FILE.write(path) as partial:
            encode(partial, self._frames(space), fps, video_comment(space.card))

    def _frames(self, space: LatentSpace) -> Iterator[Image.Image]:
        zoom = max(1, MIN_FRAME_SIDE // space.generator.resolution)
        rows = [draw(space, row) for row in self.cells]
        for column in zip(*rows, strict=True):
            frame = Image.fromarray(np.hstack([np.asarray(picture) for picture in column]))
            yield frame.resize((frame.width * zoom, frame.height * zoom), Image.Resampling.NEAREST)


def save_pictures(model: Model, files: Iterable[tuple[Path, Latent]]) -> None:
    """Write each latent to its path as a PNG with its record. Only one batch is in memory at a time."""
    _save_pngs(model.space, files)


def _save_pngs(space: LatentSpace, files: Iterable[tuple[Path, Latent]]) -> None:
    # Drawing reads a batch ahead of writing, so each gets an iterator of its own.
    files_to_draw, files_to_write = tee(files)
    pictures = draw(space, (latent for _, latent in files_to_draw))
    for picture, (path, latent) in zip(pictures, files_to_write, strict=True):
        record = Record.of([[latent]])
        with PICTURE_FILE.write(path) as partial:
            picture.save(partial, "PNG", pnginfo=record.as_png_info(), compress_level=1)


def open_pictures(model: Model, path: str | PathLike[str]) -> list[Latent]:
    """Return the latents in a PNG that this model made: one for a picture, or those of a sheet row by row."""
    rows = read_record(path).latents(model)
    return [latent for row in rows for latent in row]


def regenerate(model: Model, path: Path, out: Path) -> None:
    """Draw the picture or sheet at `path` again from its record alone, and write it to `out`."""
    record = read_record(path)
    cells = record.latents(model)
    is_single_picture = record.title is None
    if is_single_picture and out.suffix.lower() == ".png":
        save_pictures(model, [(out, cells[0][0])])
    else:
        Board(cells, record.title or "", record.rows, record.columns).save(out)
