"""The choices of `impasto bench`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from impasto_core.settings import Settings
from impasto_dataset.settings import Resolution

Part = Literal["parity", "kernels", "training", "generation", "dataset", "metrics", "recipes", "commands"]
# The other two parts download pretrained networks, so they run only when they are named.
DEFAULT_PARTS: tuple[Part, ...] = ("parity", "kernels", "training", "generation", "dataset", "metrics")


class BenchSettings(Settings):
    """What to time. Without `resolutions` and `precisions`, the device decides them.

    `plain` also times the plain path: the kernels' references, or the usual way of doing a job. `against` is a Python
    file with another implementation, which docs/performance.md describes.
    """

    parts: tuple[Part, ...] = DEFAULT_PARTS
    resolutions: tuple[Resolution, ...] = ()
    precisions: tuple[Literal["float32", "bfloat16", "float16"], ...] = ()
    batch: int = Field(default=32, ge=1)
    rounds: int = Field(default=3, ge=1)
    plain: bool = True
    against: Path | None = None
