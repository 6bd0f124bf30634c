"""The settings of the train stage."""

from typing import Literal

from pydantic import Field

from impasto_dataset.settings import Settings

Precision = Literal["auto", "float32", "bfloat16"]
Augmentation = Literal["blit", "geometry", "colour"]

# Resolution to (channel_base, channel_max): sized for a CPU up to 64 px, as published from 256 px.
CHANNELS = {32: (512, 64), 64: (1024, 128), 128: (8192, 256), 256: (16384, 512)}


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

    def sized(self, resolution: int) -> "NetworkSettings":
        """With the channel counts filled in, so that a stored model does not depend on defaults."""
        base, most = CHANNELS.get(resolution, (32768, 512))
        return self.model_copy(
            update={"channel_base": self.channel_base or base, "channel_max": self.channel_max or most}
        )

    def channels(self, resolution: int) -> dict[int, int]:
        """Each block's resolution, from 4 up, to its channels."""
        sized = self.sized(resolution)
        assert sized.channel_base and sized.channel_max
        sizes = (2**level for level in range(2, resolution.bit_length()))
        return {size: max(1, min(sized.channel_base // size, sized.channel_max)) for size in sizes}


class MaskingSettings(Settings):
    """Each sample has k fields chosen (null: all), each of which becomes a wildcard with probability p."""

    k: int | None = Field(default=None, ge=1)
    p: float = Field(default=0.25, ge=0, lt=1)


class AdaSettings(Settings):
    """p starts at `p` and can move from 0 to 1 in `speed_kimg`; a null target keeps it fixed.

    A run stops when p climbs to `stop_at`: augmentation then no longer holds the discriminator back.
    """

    augment: tuple[Augmentation, ...] = ("blit", "geometry", "colour")
    target: float | None = Field(default=0.6, gt=0, lt=1)
    p: float = Field(default=0.0, ge=0, le=1)
    stop_at: float | None = Field(default=1.0, gt=0, le=1)
    speed_kimg: float = Field(default=500, gt=0)


class TrainSettings(Settings):
    """The `train` section of params.yaml, with one model's overrides applied."""

    conditions: tuple[str, ...] | None = None
    start_from: str | None = None
    kimg: float = Field(default=100, ge=0)
    seed: int = Field(default=0, ge=0, lt=2**32)
    batch: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=0.0025, gt=0)
    r1_gamma: float | None = Field(default=None, ge=0)
    path_length_weight: float = Field(default=2.0, ge=0)
    style_mixing: float = Field(default=0.9, ge=0, le=1)
    ema_kimg: float | None = Field(default=None, ge=0)
    mirror: bool = False
    texts: Literal["one", "subset"] = "subset"
    precision: Precision = "auto"
    network: NetworkSettings = NetworkSettings()
    masking: MaskingSettings = MaskingSettings()
    ada: AdaSettings = AdaSettings()
