"""The base of every settings class."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from impasto_core.errors import ImpastoError

Validated = TypeVar("Validated", bound=BaseModel)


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
