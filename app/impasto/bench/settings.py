"""What `impasto bench` times."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import Field

from impasto_core.settings import Settings
from impasto_dataset.settings import Resolution

Part = Literal["parity", "kernels", "training", "generation", "dataset", "metrics"]


class BenchSettings(Settings):
    """Without `resolutions` and `precisions`, the device decides. docs/performance.md explains `against`."""

    parts: tuple[Part, ...] = get_args(Part)
    resolutions: tuple[Resolution, ...] = ()
    precisions: tuple[Literal["float32", "bfloat16", "float16"], ...] = ()
    batch: int = Field(default=32, ge=1)
    rounds: int = Field(default=3, ge=1)
    plain: bool = True
    against: Path | None = None
