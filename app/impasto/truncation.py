"""The settings of truncation, which trades the variety of pictures for their quality."""

from typing import Literal

from pydantic import Field

from impasto_core.settings import Settings, validate

Centre = Literal["conditional", "global"]
DEFAULT_PSI = 0.7


class Truncation(Settings):
    """How far each w moves towards a centre of mass (Dobler et al. 2022, section 4.1).

    A `psi` of 0 gives the centre itself, and 1 changes nothing. The `centre` is that of the picture's own condition
    or that of the whole dataset. With a `cutoff`, only that many of the first layers move.
    """

    psi: float = DEFAULT_PSI
    centre: Centre = "conditional"
    cutoff: int | None = Field(default=None, ge=0)

    @classmethod
    def of(cls, psi: float, centre: Centre, cutoff: int | None) -> "Truncation":
        """Build a truncation from a user's values, raising an ImpastoError that names a wrong one."""
        return validate(cls, {"psi": psi, "centre": centre, "cutoff": cutoff}, "Truncation")
