"""The settings of the train stage."""

from typing import Annotated, Any, Literal, cast

from pydantic import Field

from impasto_core.settings import Settings

Precision = Literal["auto", "float32", "bfloat16", "float16"]
RecipeName = Literal["stylegan2-ada", "dcgan", "dcgan-lc", "iwgan", "iwgan-lc", "iwgan-ac"]
Architecture = Literal["stylegan2", "dcgan", "iwgan"]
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
    """Each sample has k fields chosen (null: all), each of which becomes a wildcard with probability p.

    If `varied`, each sample has a probability of its own, with mean p, so that many wildcards at once are common.
    """

    k: int | None = Field(default=None, ge=1)
    p: float = Field(default=0.25, ge=0, lt=1)
    varied: bool = False


class FeatureCriticSettings(Settings):
    """A second discriminator, on a frozen ResNet-18, which counts `weight` times the first."""

    weight: float = Field(default=0, ge=0)
    weights: str | None = None


class AdaSettings(Settings):
    """p starts at `p` and can move from 0 to 1 in `speed_kimg`; a null target keeps it fixed.

    A run stops when p climbs to `stop_at`: augmentation then no longer holds the discriminator back.
    """

    augment: tuple[Augmentation, ...] = ("blit", "geometry", "colour")
    target: float | None = Field(default=0.6, gt=0, lt=1)
    p: float = Field(default=0.0, ge=0, le=1)
    stop_at: float | None = Field(default=1.0, gt=0, le=1)
    speed_kimg: float = Field(default=500, gt=0)


class LogoSettings(Settings):
    """The logo paper's recipes. Sizes that are null are the published ones. The rate of iWGAN reaches zero at
    `decay_kimg`, and DCGAN's blur at `blur_fade_kimg`."""

    width: int | None = Field(default=None, ge=4, le=512)
    z_dim: int | None = Field(default=None, ge=1, le=4096)
    critic_steps: int = Field(default=5, ge=1, le=100)
    decay_kimg: float | None = Field(default=32_000, gt=0)
    generator_steps: int = Field(default=3, ge=1, le=100)
    blur_sigma: float = Field(default=0.5, ge=0)
    blur_fade_kimg: float | None = Field(default=None, gt=0)


def _is_stylegan(earlier: dict[str, Any]) -> bool:
    return earlier.get("recipe", "stylegan2-ada") == "stylegan2-ada"


class TrainSettings(Settings):
    """The `train` section of params.yaml, with one model's overrides applied."""

    recipe: RecipeName = "stylegan2-ada"
    conditions: tuple[str, ...] | None = None
    start_from: str | None = None
    kimg: float = Field(default=100, ge=0)
    seed: int = Field(default=0, ge=0, lt=2**32)
    batch: int = Field(default_factory=lambda earlier: 32 if _is_stylegan(earlier) else 64, ge=1)
    micro_batch: int | None = Field(default=None, ge=1)
    devices: int = Field(default=1, ge=1, le=64)
    learning_rate: Annotated[float, Field(gt=0)] | Literal["auto"] | None = None
    r1_gamma: float | None = Field(default=None, ge=0)
    path_length_weight: float = Field(default=2.0, ge=0)
    mismatch_weight: float = Field(default=0, ge=0)
    adherence_weight: float = Field(default=0, ge=0)
    variety_weight: float = Field(default=0, ge=0)
    style_mixing: float = Field(default=0.9, ge=0, le=1)
    ema_kimg: float | None = Field(default=None, ge=0)
    mirror: bool = False
    texts: Literal["one", "subset"] = "subset"
    precision: Precision = "auto"
    network: NetworkSettings = NetworkSettings()
    masking: MaskingSettings = Field(
        default_factory=lambda earlier: MaskingSettings() if _is_stylegan(earlier) else MaskingSettings(p=0)
    )
    ada: AdaSettings = AdaSettings()
    feature_critic: FeatureCriticSettings = FeatureCriticSettings()
    logo: LogoSettings = LogoSettings()

    @property
    def architecture(self) -> Architecture:
        return cast(Architecture, self.recipe.partition("-")[0])

    def rate(self, resolution: int) -> float:
        """The learning rate. Null is the published one, and `auto` is higher for StyleGAN2's small networks."""
        if isinstance(self.learning_rate, float):
            return self.learning_rate
        if self.architecture != "stylegan2":
            return 4e-4 if self.architecture == "dcgan" else 2e-4 if resolution == 32 else 1e-4
        return {32: 0.01, 64: 0.01, 128: 0.005}.get(resolution, 0.0025) if self.learning_rate else 0.0025

    def logo_sizes(self, resolution: int) -> tuple[int, int]:
        """z's dimensions and the networks' width."""
        z_dim, width = (512, 128) if self.architecture == "dcgan" else (128, 128 if resolution == 32 else 64)
        return self.logo.z_dim or z_dim, self.logo.width or width
