"""The size at which pictures are written, and how they get there from the size that the generator draws."""

import operator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch
from PIL import Image

from impasto.output.upscaling import load_upscaler
from impasto_core.errors import ImpastoError

# A size is the length of the longer side, or the width and height of a box that the picture must fit in.
Size = int | tuple[int, int]
UpscalerPath = str | PathLike[str]

MIN_SIDE = 2
MAX_SIDE = 16_384


@dataclass(frozen=True)
class Scaling:
    """How pictures are scaled. They always keep their shape.

    Without a `size`, a picture keeps its natural size, or the size that the upscaler gives it. `upscaler` is the file
    of a super-resolution network. `pixelated` enlarges a square picture by repeating its pixels, which shows exactly
    what a small model drew.
    """

    size: Size | None = None
    upscaler: Path | None = None
    pixelated: bool = False

    @classmethod
    def of(cls, size: Size | None, upscaler: UpscalerPath | None) -> "Scaling":
        """Build a scaling from a user's values, raising an ImpastoError for a wrong size or an unusable upscaler."""
        if upscaler is not None:
            upscaler = Path(upscaler)
            load_upscaler(upscaler)
        return cls(None if size is None else _check_size(size), upscaler)

    @property
    def is_natural(self) -> bool:
        """Whether the user asked for no scaling at all."""
        return self.size is None and self.upscaler is None

    def scaled_size(self, natural_size: tuple[int, int]) -> tuple[int, int]:
        """Return the width and height at which a picture of this natural width and height is written."""
        width, height = natural_size
        factor: float = 1
        if isinstance(self.size, tuple):
            box_width, box_height = self.size
            factor = min(box_width / width, box_height / height)
        elif self.size is not None:
            factor = self.size / max(width, height)
        elif self.upscaler is not None:
            factor = load_upscaler(self.upscaler).scale
        return max(1, round(width * factor)), max(1, round(height * factor))

    def apply(self, square: Image.Image, natural_size: tuple[int, int], device: torch.device) -> Image.Image:
        """Scale a picture as the generator drew it. `natural_size` gives its true shape."""
        size = self.scaled_size(natural_size)
        if self.upscaler is not None:
            # The network has learnt from undistorted pictures, so the shape comes first.
            undistorted = square.resize(natural_size, Image.Resampling.LANCZOS)
            enlarged = load_upscaler(self.upscaler).enlarge(undistorted, device)
            return enlarged.resize(size, Image.Resampling.LANCZOS)
        if self.pixelated and natural_size == square.size:
            return square.resize(size, Image.Resampling.NEAREST)
        if size == square.size:
            return square
        return square.resize(size, Image.Resampling.LANCZOS)


NATURAL = Scaling()


def _check_size(size: Size) -> Size:
    error = ImpastoError(
        f"The size {size} cannot be used. Give the longer side, or a width and a height, "
        f"in whole pixels from {MIN_SIDE} to {MAX_SIDE:,}."
    )
    try:
        if isinstance(size, tuple | list):
            width, height = size
            sides = [operator.index(width), operator.index(height)]
        else:
            sides = [operator.index(size)]
    except (TypeError, ValueError):
        raise error from None
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in sides):
        raise error
    return sides[0] if len(sides) == 1 else (sides[0], sides[1])
