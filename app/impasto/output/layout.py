"""How rows of pictures lie on a sheet or in the frames of a video, and how many fit.

A layout follows from counts and sizes alone, so a command can refuse too large an output before it makes anything.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from PIL import Image

from impasto.latents import Latent
from impasto.output.drawing import centred
from impasto.output.scaling import NATURAL, Scaling
from impasto_core.errors import ImpastoError

MAX_SHEET_PICTURES = 1024
MAX_SHEET_PIXELS = 2**27

# Rows stand side by side in a frame up to this width, and go on in further lines below.
FRAME_LINE_WIDTH = 4096
# The highest level of H.264 allows 8192 x 4320 pixels, and players refuse more.
MAX_FRAME_SIDE = 8192
MAX_FRAME_PIXELS = 8192 * 4320
# Unless a size is given, small pictures are enlarged to this many pixels in a video.
MIN_FRAME_SIDE = 256


@dataclass(frozen=True)
class SheetLayout:
    """The square cells of a sheet: their `side`, and the `scaling` that makes a picture fit in one."""

    side: int
    scaling: Scaling

    @classmethod
    def plan(cls, examples: Sequence[Latent], picture_count: int, scaling: Scaling) -> "SheetLayout":
        """Lay out `picture_count` pictures shaped like the `examples`, raising an ImpastoError if they do not fit."""
        if scaling.is_natural:
            resolution = examples[0].space.generator.resolution
            scaling = Scaling(size=96 if resolution <= 32 else max(resolution, 128), pixelated=True)
        side = max(_enclosing_size(examples, scaling))

        capacity = min(MAX_SHEET_PICTURES, MAX_SHEET_PIXELS // side**2)
        if picture_count > capacity:
            raise ImpastoError(
                f"A sheet holds up to {capacity:,} pictures of {side} px, not {picture_count:,}. "
                "Write a folder or a video."
            )
        return cls(side, scaling)


@dataclass(frozen=True)
class FrameLayout:
    """The tiles of a video's frames: their size, how many stand across and down, and the pictures' `scaling`."""

    tile_size: tuple[int, int]
    across: int
    down: int
    scaling: Scaling

    @classmethod
    def plan(cls, examples: Sequence[Latent], tile_count: int, scaling: Scaling) -> "FrameLayout":
        """Lay out `tile_count` pictures shaped like the `examples`, raising an ImpastoError if they do not fit."""
        width, height = scaling.size if isinstance(scaling.size, tuple) else _enclosing_size(examples, scaling)
        # H.264 stores one colour for each square of four pixels, so both sides must be even.
        width = max(2, width - width % 2)
        height = max(2, height - height % 2)

        down = math.ceil(tile_count / max(1, FRAME_LINE_WIDTH // width))
        layout = cls((width, height), math.ceil(tile_count / down), down, scaling)
        frame_width, frame_height = layout.size
        if max(layout.size) > MAX_FRAME_SIDE or frame_width * frame_height > MAX_FRAME_PIXELS:
            raise ImpastoError(
                f"The video's frames would have {frame_width:,} x {frame_height:,} pixels, and 8,192 x 4,320 is the "
                "most. Give a smaller --size or fewer pictures."
            )
        return layout

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of a frame."""
        width, height = self.tile_size
        return width * self.across, height * self.down

    def frame(self, pictures: Iterable[Image.Image]) -> Image.Image:
        """Put one picture in each tile, line by line. Black surrounds a picture that has another shape."""
        frame = Image.new("RGB", self.size)
        width, height = self.tile_size
        for index, picture in enumerate(pictures):
            line, place = divmod(index, self.across)
            frame.paste(centred(picture, self.tile_size, "black"), (place * width, line * height))
        return frame


def default_frame_side(examples: Sequence[Latent]) -> int:
    """Return the longer side of a picture in a video for which no size was given."""
    return max(MIN_FRAME_SIDE, *_enclosing_size(examples, NATURAL))


def _enclosing_size(latents: Sequence[Latent], scaling: Scaling) -> tuple[int, int]:
    """Return the smallest width and height that hold the scaled picture of each latent."""
    sizes = {scaling.scaled_size(latent) for latent in latents}
    return max(width for width, _ in sizes), max(height for _, height in sizes)
