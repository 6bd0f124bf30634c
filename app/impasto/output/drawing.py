"""Drawing latents as pictures."""

from collections.abc import Iterable, Iterator
from itertools import islice

from PIL import Image

from impasto.latents import Latent, stack
from impasto.output.scaling import Scaling
from impasto.space import LatentSpace
from impasto_core.errors import ImpastoError
from impasto_training.generator import batch_size


def draw(space: LatentSpace, latents: Iterable[Latent], scaling: Scaling) -> Iterator[Image.Image]:
    """Yield the picture of each latent. Only one batch of them is in memory at a time."""
    remaining = iter(latents)
    while batch := list(islice(remaining, batch_size(space.generator))):
        if batch[0].space.card.fingerprint != space.card.fingerprint:
            raise ImpastoError("These pictures are from another model. Draw them with that one.")
        squares = space.render(stack(batch).w)
        for latent, square in zip(batch, squares, strict=True):
            yield scaling.apply(Image.fromarray(square), latent)


def centred(picture: Image.Image, size: tuple[int, int], background: str) -> Image.Image:
    """Return a picture in the middle of a canvas of this size. What does not fit on the canvas is cut off."""
    if picture.size == size:
        return picture
    canvas = Image.new("RGB", size, background)
    canvas.paste(picture, ((canvas.width - picture.width) // 2, (canvas.height - picture.height) // 2))
    return canvas
