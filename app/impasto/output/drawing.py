"""Drawing latents as pictures."""

from collections.abc import Iterable, Iterator
from itertools import islice

from PIL import Image

from impasto.latents import Latent, stack
from impasto.space import LatentSpace
from impasto_training.generator import batch_size


def draw(space: LatentSpace, latents: Iterable[Latent]) -> Iterator[Image.Image]:
    """Yield the picture of each latent. Only one batch of them is in memory at a time."""
    remaining = iter(latents)
    while batch := list(islice(remaining, batch_size(space.generator))):
        for pixels in space.render(stack(batch).w):
            yield Image.fromarray(pixels)
