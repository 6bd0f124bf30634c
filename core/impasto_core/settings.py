"""The base of every settings class, and validation whose errors name the wrong keys."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from impasto_core.errors import ImpastoError

Validated = TypeVar("Validated", bound=BaseModel)


class Settings(BaseModel):
    """Immutable settings in which an unknown key is an error."""

    # Validators are built on first use, which keeps the start of every command quick.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def validate(kind: type[Validated], values: object, where: str) -> Validated:
    """Build `kind` from plain values, or raise an ImpastoError that says which keys of `where` are wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise ImpastoError(f"{where}: {_describe(error)}") from None


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        if problem["type"] == "default_factory_not_called":
            continue  # This only follows from another problem.
        key = ".".join(str(part) for part in problem["loc"]) or "top level"
        reason = "unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append(f"{key}: {reason}")
    return "; ".join(problems)
