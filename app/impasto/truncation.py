"""How far, and towards what, latents are truncated."""

from typing import Literal

from pydantic import Field

from impasto_core.settings import Settings, validate

Centre = Literal["conditional", "global"]
DEFAULT_PSI = 0.7


class Truncation(Settings):
    """Dobler et al., section 4.1. psi 0 is the centre of mass and psi 1 changes nothing. Only the first
    `cutoff` layers move, or all of them."""

    psi: float = DEFAULT_PSI
    centre: Centre = "conditional"
    cutoff: int | None = Field(default=None, ge=0)

    @classmethod
    def of(cls, psi: float, centre: Centre, cutoff: int | None) -> "Truncation":
        return validate(cls, {"psi": psi, "centre": centre, "cutoff": cutoff}, "Truncation")
