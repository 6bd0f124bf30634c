"""Enlarging pictures with a super-resolution network, in tiles. Spandrel recognises the network from its weights."""

from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from safetensors import SafetensorError

from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    from spandrel import ImageModelDescriptor

# Each tile is enlarged together with a margin of its surroundings, which is cut off afterwards, so no seam shows.
TILE_SIDE = 192
TILE_MARGIN = 32


class Upscaler:
    """A super-resolution network that makes RGB pictures `scale` times as wide and high."""

    def __init__(self, network: "ImageModelDescriptor") -> None:
        self.network = network
        self.scale: int = network.scale

    def enlarge(self, picture: Image.Image, device: torch.device) -> Image.Image:
        """Return the enlarged picture. The network sees one tile at a time, so its memory does not grow with size."""
        self.network.to(device)
        width, height = picture.size
        enlarged = Image.new("RGB", (width * self.scale, height * self.scale))
        for top, left in product(range(0, height, TILE_SIDE), range(0, width, TILE_SIDE)):
            left_margin = min(left, TILE_MARGIN)
            top_margin = min(top, TILE_MARGIN)
            right = min(width, left + TILE_SIDE + TILE_MARGIN)
            bottom = min(height, top + TILE_SIDE + TILE_MARGIN)
            tile = self._enlarge_tile(picture.crop((left - left_margin, top - top_margin, right, bottom)), device)
            # The right and bottom margins stay on, and later tiles cover them.
            tile = tile.crop((left_margin * self.scale, top_margin * self.scale, tile.width, tile.height))
            enlarged.paste(tile, (left * self.scale, top * self.scale))
        return enlarged

    def _enlarge_tile(self, tile: Image.Image, device: torch.device) -> Image.Image:
        image = torch.tensor(np.asarray(tile), device=device).permute(2, 0, 1) / 255
        (result,) = self.network(image[None])
        pixels = (result * 255).round().to(torch.uint8).permute(1, 2, 0)
        return Image.fromarray(pixels.cpu().numpy())


def load_upscaler(path: Path) -> Upscaler:
    """Return the network in a safetensors file. It stays loaded until another is asked for, or its file changes."""
    if not path.is_file():
        raise ImpastoError(f"There is no file {path}. Give the upscaler as a .safetensors file.")
    return _load(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _load(path: Path, _modified_ns: int) -> Upscaler:
    try:
        weights = safetensors.torch.load_file(path)
    except SafetensorError:
        raise ImpastoError(
            f"{path} is not a whole safetensors file. Impasto opens no .pth upscalers, because they can run code."
        ) from None

    import spandrel

    try:
        network = spandrel.ModelLoader().load_from_state_dict(spandrel.canonicalize_state_dict(weights))
    except (spandrel.UnsupportedModelError, KeyError, RuntimeError):
        raise ImpastoError(f"{path} holds no upscaler that spandrel knows, such as ESRGAN, SwinIR or SPAN.") from None
    channels = (network.input_channels, network.output_channels)
    if not isinstance(network, spandrel.ImageModelDescriptor) or channels != (3, 3):
        raise ImpastoError(f"The network in {path} does not turn RGB pictures into RGB pictures. Give another.")
    return Upscaler(network.eval())
