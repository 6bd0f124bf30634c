"""Latents in rows and columns, written as a labelled sheet, a video, or a folder of pictures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import tee
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from impasto.latents import Latent, model_of
from impasto.model import Model
from impasto.provenance import KEY, Cell, Record, read_record
from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_dataset.sheets import sheet

MAX_SHEET_PICTURES, MAX_SHEET_PIXELS, MAX_GIF_PIXELS = 1024, 2**27, 2**30
MIN_CELL, MIN_FRAME = 96, 256
MARK = "Made with Impasto"


@dataclass(frozen=True)
class Board:
    """Rows of latents. In a video, the columns are the frames and the rows stand side by side."""

    cells: Sequence[Sequence[Latent]]
    title: str = ""
    rows: Sequence[str] = field(default_factory=list)
    columns: Sequence[str] = field(default_factory=list)

    @property
    def model(self) -> Model:
        return model_of([latent for row in self.cells for latent in row])

    def save(self, out: str | PathLike[str], fps: int = 12) -> None:
        """By the ending of `out`: .png, .gif, .mp4, or none for a folder of PNGs that can be edited further."""
        path = Path(out)
        check_output(path)
        kind = path.suffix.lower()
        if kind not in (".png", ".gif", ".mp4"):
            named = (
                (f"row{r:02d}-{i:04d}.png", latent) for r, row in enumerate(self.cells) for i, latent in enumerate(row)
            )
            return save_pictures(self.model, ((path / name, latent) for name, latent in named))
        with staged(path) as partial:
            if kind == ".png":
                self._sheet(partial)
            else:
                (self._gif if kind == ".gif" else self._mp4)(partial, fps)

    def _sheet(self, path: Path) -> None:
        model, count = self.model, sum(map(len, self.cells))
        cell = max(model.generator.resolution, MIN_CELL if model.generator.resolution <= 32 else 128)
        if count > (most := min(MAX_SHEET_PICTURES, MAX_SHEET_PIXELS // cell**2)):
            raise ImpastoError(f"A sheet holds up to {most} of these pictures, not {count}. Write a folder or a video.")
        labels = self.rows or [""] * len(self.cells)
        rows = [
            (label, np.stack([*map(np.asarray, model.pictures(row))]))
            for label, row in zip(labels, self.cells, strict=True)
        ]
        record = _record(model, self.cells, title=self.title, rows=self.rows, columns=self.columns)
        picture = sheet(rows, self.title, model.card.synthetic, cell, self.columns, flow=False)
        picture.save(path, "PNG", pnginfo=record.chunk())

    def _frames(self) -> Iterator[Image.Image]:
        if len({len(row) for row in self.cells}) > 1:
            raise ImpastoError("A video needs rows of equal length.")
        model = self.model
        zoom = max(1, MIN_FRAME // model.generator.resolution)
        for column in zip(*map(model.pictures, self.cells), strict=True):
            frame = Image.fromarray(np.hstack([*map(np.asarray, column)]))
            yield frame.resize((frame.width * zoom, frame.height * zoom), Image.Resampling.NEAREST)

    def _gif(self, path: Path, fps: int) -> None:
        if sum(map(len, self.cells)) * max(self.model.generator.resolution, MIN_FRAME) ** 2 > MAX_GIF_PIXELS:
            raise ImpastoError("These are too many frames for a GIF. Write an .mp4.")
        frames = self._frames()
        next(frames).save(
            path, "GIF", save_all=True, append_images=frames, duration=1000 / fps, loop=0, comment=self._note()
        )

    def _mp4(self, path: Path, fps: int) -> None:
        import av

        with av.open(str(path), "w", "mp4") as video:
            video.metadata["comment"] = self._note()
            stream = video.add_stream("h264", fps, {"crf": "16"})
            for number, frame in enumerate(self._frames()):
                if number == 0:
                    stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, "yuv420p"
                video.mux(stream.encode(av.VideoFrame.from_image(frame)))
            video.mux(stream.encode())

    def _note(self) -> str:
        card = self.model.card
        return f"{MARK}, model {card.fingerprint}{', trained on synthetic data' * card.synthetic}"


def _record(model: Model, cells: Sequence[Sequence[Latent]], **layout: object) -> Record:
    origin = {"model": model.card.fingerprint, "synthetic_data": model.card.synthetic}
    return Record.model_validate(origin | layout | {"cells": [[*map(Cell.of, row)] for row in cells]})


def check_output(path: Path) -> None:
    """Refuse a kind of file that we do not write, and an existing file that we did not write."""
    kind = path.suffix.lower()
    if kind in (".jpg", ".jpeg", ".webp", ".mov", ".avi", ".webm", ".pdf", ".tif", ".tiff"):
        raise ImpastoError(f"Impasto does not write {kind} files. Give a .png, .gif or .mp4, or a folder.")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(4096)
            file.seek(max(0, path.stat().st_size - 4096))
            if f"iTXt{KEY}".encode() not in start and MARK.encode() not in start + file.read():
                raise ImpastoError(f"{path} exists and Impasto did not write it. Choose another name.")


def save_pictures(model: Model, files: Iterable[tuple[Path, Latent]]) -> None:
    """One PNG for each latent, with its record, holding one batch in memory at a time."""
    ahead, behind = tee(files)
    for picture, (path, latent) in zip(model.pictures(latent for _, latent in ahead), behind, strict=True):
        check_output(path)
        with staged(path) as partial:
            picture.save(partial, "PNG", pnginfo=_record(model, [[latent]]).chunk(), compress_level=1)


def open_pictures(model: Model, path: str | PathLike[str]) -> list[Latent]:
    """The latents of a PNG that this model made: one, or all of a sheet's."""
    return [latent for row in read_record(path).latents(model) for latent in row]


def regenerate(model: Model, path: Path, out: Path) -> None:
    """Make a picture or sheet again from its record alone."""
    record = read_record(path)
    cells = record.latents(model)
    if record.title is None and out.suffix.lower() == ".png":
        save_pictures(model, [(out, cells[0][0])])
    else:
        Board(cells, record.title or "", record.rows, record.columns).save(out)
