"""Small random shifts, which keep a discriminator from tying what it knows to exact pixel positions."""

import torch
from torch import Tensor


def jitter(images: Tensor, most_pixels: int, rng: torch.Generator) -> Tensor:
    """Shift each of the images [N, 3, H, H] by whole pixels, up to `most_pixels` along each axis.

    The gap that opens at a border is filled by reflection. Real and generated pictures are shifted alike and the
    gradient passes through, so the generator does not learn the shifts (Zhao et al. 2020).
    """
    count, channels, side, _ = images.shape
    shifts = torch.randint(-most_pixels, most_pixels + 1, (2, count, 1), generator=rng, device=images.device)
    rows, columns = _reflect(torch.arange(side, device=images.device) + shifts, side)
    sources = (rows[:, :, None] * side + columns[:, None, :]).view(count, side * side, 1)

    pixels = images.permute(0, 2, 3, 1).reshape(count, side * side, channels)
    shifted = pixels.gather(1, sources.expand(-1, -1, channels))
    return shifted.view(count, side, side, channels).permute(0, 3, 1, 2)


def _reflect(positions: Tensor, side: int) -> Tensor:
    """Mirror the positions that lie outside a picture at its first or its last pixel."""
    last = side - 1
    return last - (last - positions.abs()).abs()
