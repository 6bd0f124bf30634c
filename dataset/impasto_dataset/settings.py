"""The settings of the dataset stage."""

from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from impasto_core.settings import Settings

Resolution = Literal[32, 64, 128, 256, 512, 1024]
# How a picture is made square.
Fit = Literal["stretch", "crop", "pad"]
# How the cells of a column are read.
FieldKind = Literal["category", "categories", "distribution", "number", "text", "tags"]
# What the names of subfolders mean.
SubfolderReading = Literal["auto", "classes", "splits", "none"]


class CleanSettings(Settings):
    """Which pictures the clean-up drops.

    A picture of up to `clean_bytes` as a PNG stays, and one of more than `worst_bytes` goes. One between the two goes
    if its share of white pixels is below `min_white`. The pictures whose ids are in `keep` always stay.
    """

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
        if self.worst_bytes and self.clean_bytes and self.clean_bytes > self.worst_bytes:
            raise ValueError("clean_bytes must not exceed worst_bytes")
        return self


class DatasetSettings(Settings):
    """The `dataset` section of params.yaml."""

    images: Path = Path("data/images")
    metadata: Path | tuple[Path, ...] | None = None
    artemis: Path | None = None
    key: str | None = None
    subfolders: SubfolderReading = "auto"
    fields: dict[str, FieldKind] | None = None
    min_support: int = Field(default=100, ge=1)
    resolution: Resolution = 64
    fit: Fit = "stretch"
    aspect: bool = True
    clean: CleanSettings | None = None
    holdout: float | None = Field(default=None, ge=0, lt=1)
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"

    @property
    def metadata_paths(self) -> tuple[Path, ...]:
        """The tables, or folders of tables, that `metadata` names."""
        if isinstance(self.metadata, Path):
            return (self.metadata,)
        return self.metadata or ()

    @property
    def table_paths(self) -> tuple[Path, ...]:
        """Everything that a build reads besides `images`."""
        return (*self.metadata_paths, self.artemis) if self.artemis else self.metadata_paths
