"""The size at which pictures are written, and how they get there from the size that the generator draws."""

import operator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from PIL import Image

from impasto.latents import Latent
from impasto.output.upscaling import load_upscaler
from impasto_core.errors import ImpastoError

# A size is the length of the longer side, or the width and height of a box that the picture must fit in.
Size = int | tuple[int, int]
UpscalerPath = str | PathLike[str]

MIN_SIDE = 2
MAX_SIDE = 16_384


@dataclass(frozen=True)
class Scaling:
    """How pictures are scaled. They are never distorted.

    Without a `size`, a picture keeps its natural size, or the size that the upscaler gives it. `upscaler` is the file
    of a super-resolution network. With `crops`, a picture fills the whole of `size` and loses what sticks out.
    `pixelated` enlarges the pictures of a square model by repeating their pixels, which shows exactly what it drew.
    """

    size: Size | None = None
    upscaler: Path | None = None
    crops: bool = False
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

    def scaled_size(self, latent: Latent) -> tuple[int, int]:
        """Return the width and height at which a latent's picture is written."""
        if self.size is None:
            factor = 1 if self.upscaler is None else load_upscaler(self.upscaler).scale
            width, height = latent.natural_size
            return width * factor, height * factor
        box_width, box_height = self.size if isinstance(self.size, tuple) else (self.size, self.size)
        if self.crops:
            return box_width, box_height
        width = round(min(box_width, box_height * latent.aspect))
        height = round(min(box_height, box_width / latent.aspect))
        return max(1, width), max(1, height)

    def apply(self, picture: Image.Image, latent: Latent) -> Image.Image:
        """Bring the square picture that the generator drew for a latent to its true shape and its size."""
        if self.upscaler is not None:
            # The network has learnt from undistorted pictures, so the shape comes first.
            undistorted = picture.resize(latent.natural_size, Image.Resampling.LANCZOS)
            picture = load_upscaler(self.upscaler).enlarge(undistorted, latent.w.device)

        size = self.scaled_size(latent)
        region = _central_region(picture, latent.aspect, size) if self.crops else None
        is_pixelated = self.pixelated and latent.space.schema.aspect is None
        return picture.resize(size, Image.Resampling.NEAREST if is_pixelated else Image.Resampling.LANCZOS, region)


def _central_region(picture: Image.Image, aspect: float, size: tuple[int, int]) -> tuple[float, float, float, float]:
    """Return the largest central part of a picture, whose true shape is `aspect`, that has the shape of `size`."""
    width, height = size
    wanted_aspect = width / height
    left = picture.width * (1 - min(1, wanted_aspect / aspect)) / 2
    top = picture.height * (1 - min(1, aspect / wanted_aspect)) / 2
    return left, top, picture.width - left, picture.height - top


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
