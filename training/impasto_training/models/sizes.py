"""The sizes of StyleGAN2's generator and discriminator."""

from typing import Self

from pydantic import Field

from impasto_core.settings import Settings
from impasto_training.settings import resolved, with_defaults

# The channel counts for each resolution. They suit a CPU up to 64 px, and are the published ones from 256 px.
CHANNEL_BASE = {32: 512, 64: 1024, 128: 8192, 256: 16384, 512: 32768, 1024: 32768}
CHANNEL_MAX = {32: 64, 64: 128, 128: 256, 256: 512, 512: 512, 1024: 512}


class NetworkSettings(Settings):
    """StyleGAN2's sizes. A block at resolution r has min(channel_base / r, channel_max) channels."""

    z_dim: int = Field(default=128, ge=1, le=4096)
    w_dim: int = Field(default=128, ge=1, le=4096)
    mapping_layers: int = Field(default=2, ge=1, le=32)
    projection_layers: int = Field(default=8, ge=0, le=32)
    channel_base: int | None = Field(default=None, ge=1)
    channel_max: int | None = Field(default=None, ge=1, le=2048)
    clamp: float | None = Field(default=None, gt=0)
    deviation_group: int = Field(default=4, ge=1)

    def sized(self, resolution: int) -> Self:
        """Return these settings with the channel counts that were left out filled in for `resolution`."""
        return with_defaults(
            self,
            channel_base=CHANNEL_BASE.get(resolution, CHANNEL_BASE[1024]),
            channel_max=CHANNEL_MAX.get(resolution, CHANNEL_MAX[1024]),
        )

    def channels(self, resolution: int) -> dict[int, int]:
        """Return the number of channels of each block by its resolution, from 4 px up to `resolution`."""
        sized = self.sized(resolution)
        base = resolved(sized.channel_base)
        most = resolved(sized.channel_max)
        sides = [2**level for level in range(2, resolution.bit_length())]
        return {side: max(1, min(base // side, most)) for side in sides}
