"""The settings of the cluster and evaluate stages."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from impasto_core.settings import Settings


class FeatureSettings(Settings):
    """The pretrained network that turns pictures into feature vectors.

    `size` is the side, in pixels, to which pictures are resized; Inception always uses 299. `weights` names a local
    copy of the network's weights.
    """

    extractor: Literal["dinov2-small", "inception", "resnet50"] = "dinov2-small"
    size: int = Field(default=112, ge=28, le=518, multiple_of=14)
    weights: str | None = None


class AdherenceSettings(Settings):
    """The further passes on which adherence is scored, each of `samples` pictures.

    There is one pass for each field alone, and one for each of `psis` under conditional and under global truncation.
    """

    samples: int = Field(default=500, ge=0)
    psis: tuple[float, ...] = (0.5, 0.0)


class CopySettings(Settings):
    """The search for copies among `samples` generated pictures.

    A sample within `threshold` LPIPS of a training picture is a near copy. `vgg` names a local copy of VGG16.
    """

    samples: int = Field(default=100, ge=0, le=2000)
    threshold: float = Field(default=0.1, gt=0)
    vgg: str | None = None


class NoReferenceSettings(Settings):
    """The logo paper's no-reference metrics, measured on `samples` pictures.

    `pairs` is the number of pairs that MS-SSIM compares. `cornia` names a folder with its authors' three .mat files.
    """

    samples: int = Field(default=0, ge=0, le=100_000)
    pairs: int = Field(default=20_000, ge=100, le=1_000_000)
    cornia: Path | None = None


class ClusterSettings(Settings):
    """The `cluster` section of params.yaml.

    `size` and `weights` apply when `method` is a pretrained network, and `kimg` and `width` when it is the autoencoder.
    """

    clusters: int = Field(default=16, ge=2, le=4096)
    method: Literal["resnet50", "autoencoder", "dinov2-small"] = "resnet50"
    field: str = "cluster"
    components: int = Field(default=128, ge=1, le=512)
    seed: int = Field(default=0, ge=0, lt=2**32)
    size: int = Field(default=224, ge=28, le=518, multiple_of=14)
    weights: str | None = None
    kimg: float = Field(default=100, gt=0)
    width: int = Field(default=16, ge=4, le=512)


class WatchFeatureSettings(FeatureSettings):
    """The features that snapshots are measured on. They see smaller pictures than an evaluation's, to save time."""

    size: int = Field(default=56, ge=28, le=518, multiple_of=14)


class WatchSettings(Settings):
    """The `watch` section of params.yaml: how a run's snapshots are measured while it trains.

    Measuring takes at most the `share` of a run's time. A share of 0 switches it off, and 1 measures every snapshot.
    """

    share: float = Field(default=0.05, ge=0, le=1)
    samples: int = Field(default=256, ge=8, le=50_000)
    features: WatchFeatureSettings = WatchFeatureSettings()


class EvaluateSettings(Settings):
    """The `evaluate` section of params.yaml."""

    features: FeatureSettings = FeatureSettings()
    samples: int = Field(default=5000, ge=4, le=1_000_000)
    seed: int = Field(default=0, ge=0, lt=2**32)
    devices: int = Field(default=1, ge=1, le=64)
    fjd_alpha: float = Field(default=0.5, ge=0)
    min_entry_support: int = Field(default=50, ge=4)
    entry_share: float = Field(default=1.0, gt=0, le=1)
    shuffles: int = Field(default=5, ge=2)
    subsample: int = Field(default=5000, ge=4)
    adherence: AdherenceSettings = AdherenceSettings()
    copies: CopySettings = CopySettings()
    looks: NoReferenceSettings = NoReferenceSettings()
