"""The base of every settings class, and the settings of the dataset stage."""

from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from impasto_dataset.errors import ImpastoError

Validated = TypeVar("Validated", bound=BaseModel)
Resolution = Literal[32, 64, 128, 256, 512, 1024]
Fit = Literal["stretch", "crop", "pad"]
FieldKind = Literal["category", "categories", "distribution", "text", "tags"]


class Settings(BaseModel):
    """Immutable settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def validate(kind: type[Validated], values: object, where: str) -> Validated:
    """Build `kind` from plain values, or say which keys of `where` are wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'top level'}: "
            + ("unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        ]
        raise ImpastoError(f"{where}: {'; '.join(problems)}") from None


class DatasetSettings(Settings):
    """The `dataset` section of params.yaml."""

    images: Path = Path("data/images")
    metadata: Path | None = None
    artemis: Path | None = None
    fields: dict[str, FieldKind] | None = None
    min_support: int = Field(default=100, ge=1)
    resolution: Resolution = 64
    fit: Fit = "stretch"
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
