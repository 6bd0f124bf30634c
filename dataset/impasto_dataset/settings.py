"""The settings of the dataset stage."""

from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from impasto_core.settings import Settings

Resolution = Literal[32, 64, 128, 256, 512, 1024]
Fit = Literal["stretch", "crop", "pad"]
FieldKind = Literal["category", "categories", "distribution", "text", "tags"]


class CleanSettings(Settings):
    """Which pictures to drop. Those up to `clean_bytes` as a PNG stay, and those past `worst_bytes` go; of the
    ones between, those go whose share of white pixels is below `min_white`. Those in `keep` always stay."""

    square: bool = True
    duplicates: bool = True
    sharp: bool = False
    faces: bool = False
    clean_bytes: int | None = Field(default=None, ge=0)
    worst_bytes: int | None = Field(default=None, ge=1)
    min_white: float = Field(default=0, ge=0, le=1)
    keep: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _cuts_in_order(self) -> "CleanSettings":
        if self.worst_bytes and (self.clean_bytes or 0) > self.worst_bytes:
            raise ValueError("clean_bytes must not exceed worst_bytes")
        return self


class DatasetSettings(Settings):
    """The `dataset` section of params.yaml."""

    images: Path = Path("data/images")
    metadata: Path | None = None
    artemis: Path | None = None
    fields: dict[str, FieldKind] | None = None
    min_support: int = Field(default=100, ge=1)
    resolution: Resolution = 64
    fit: Fit = "stretch"
    clean: CleanSettings | None = None
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
