"""The settings of the evaluate stage."""

from typing import Literal

from pydantic import Field

from impasto_dataset.settings import Settings


class FeatureSettings(Settings):
    """`weights` is a local copy of the extractor's weights. `size` is DINOv2's input; Inception's is 299."""

    extractor: Literal["dinov2-small", "inception"] = "dinov2-small"
    size: int = Field(default=112, ge=28, le=518, multiple_of=14)
    weights: str | None = None


class AdherenceSettings(Settings):
    """The further passes that the probes score: one for each field alone, and two for each psi."""

    samples: int = Field(default=500, ge=0)
    psis: tuple[float, ...] = (0.5, 0.0)


class CopySettings(Settings):
    """A sample within `threshold` LPIPS of a training picture is a near copy. `vgg` is a local copy of VGG16."""

    samples: int = Field(default=100, ge=0, le=2000)
    threshold: float = Field(default=0.1, gt=0)
    vgg: str | None = None


class EvaluateSettings(Settings):
    """The `evaluate` section of params.yaml."""

    features: FeatureSettings = FeatureSettings()
    samples: int = Field(default=5000, ge=4, le=1_000_000)
    seed: int = Field(default=0, ge=0, lt=2**32)
    fjd_alpha: float = Field(default=0.5, ge=0)
    min_entry_support: int = Field(default=50, ge=4)
    entry_share: float = Field(default=1.0, gt=0, le=1)
    shuffles: int = Field(default=5, ge=2)
    subsample: int = Field(default=5000, ge=4)
    adherence: AdherenceSettings = AdherenceSettings()
    copies: CopySettings = CopySettings()
