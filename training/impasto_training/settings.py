"""The settings that every recipe shares. Each module of `recipes` adds its own keys to them."""

from typing import Annotated, Literal, TypeVar

from pydantic import Field

from impasto_core.settings import Settings, Validated

Precision = Literal["auto", "float32", "bfloat16", "float16"]
Value = TypeVar("Value")


class MaskingSettings(Settings):
    """Stochastic masking: k fields of each sample are chosen, and each becomes a wildcard with probability p.

    A `k` of None chooses every field. With `varied`, each sample draws a probability of its own, with mean p, so that
    many wildcards at once are common.
    """

    k: int | None = Field(default=None, ge=1)
    p: float = Field(default=0.25, ge=0, lt=1)
    varied: bool = False


class TrainSettings(Settings):
    """The keys of the `train` section of params.yaml that every recipe has. docs/settings.md explains each."""

    conditions: tuple[str, ...] | None = None
    start_from: str | None = None
    kimg: float = Field(default=100, ge=0)
    minutes: float | None = Field(default=None, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**32)
    batch: int = Field(default=32, ge=1)
    micro_batch: int | None = Field(default=None, ge=1)
    devices: int = Field(default=1, ge=1, le=64)
    learning_rate: Annotated[float, Field(gt=0)] | Literal["auto"] | None = None
    ema_kimg: float | None = Field(default=None, ge=0)
    mirror: bool = False
    texts: Literal["one", "subset"] = "subset"
    precision: Precision = "auto"
    masking: MaskingSettings = MaskingSettings()


def with_defaults(settings: Validated, **defaults: object) -> Validated:
    """Return `settings` with each of these keys that is None set to its default."""
    missing = {key: value for key, value in defaults.items() if getattr(settings, key) is None}
    return settings.model_copy(update=missing)


def resolved(value: Value | Literal["auto"] | None) -> Value:
    """Return a setting that `resolve` has filled in, for code that needs its number."""
    if value is None or value == "auto":
        raise TypeError("These settings were not resolved. Call `resolve` on them first.")
    return value
