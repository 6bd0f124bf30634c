"""The base of every settings class, and the settings of the dataset stage."""

from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from impasto_dataset.errors import ImpastoError

Validated = TypeVar("Validated", bound=BaseModel)
Resolution = Literal[32, 64, 128, 256, 512, 1024]
Fit = Literal["stretch", "crop", "pad"]
FieldKind = Literal["category", "categories", "distribution", "text", "tags"]


class Settings(BaseModel):
    """Immutable settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def validate(kind: type[Validated], values: object, where: str) -> Validated:
    """Build `kind` from plain values, or say which keys of `where` are wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'top level'}: "
            + ("unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
            if problem["type"] != "default_factory_not_called"
        ]
        raise ImpastoError(f"{where}: {'; '.join(problems)}") from None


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
