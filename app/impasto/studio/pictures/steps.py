"""How the page describes a picture: as a start, followed by any number of edits.

A description is short enough for the page's address, and means the same picture whenever it is sent.
"""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from impasto.sliders import LayerGroup
from impasto.truncation import Truncation
from impasto_core.settings import Settings

MAX_STEPS = 500
MAX_TEXT = 2000
MAX_LISTED_TEXTS = 100
VARIATIONS = 8
PRINCIPAL_DIRECTIONS = 4

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Amount = Annotated[float, Field(ge=-10, le=10)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Texts = Annotated[list[Text], Field(max_length=MAX_LISTED_TEXTS)]
Conditions = dict[str, Text | Texts | dict[str, float] | int | float | list[float] | None]


class FromSeed(Settings):
    """Start with the picture of a seed."""

    kind: Literal["seed"] = "seed"
    seed: Seed
    conditions: Conditions
    truncation: Truncation


class FromStore(Settings):
    """Start with a latent that no seed gives, such as an inversion's, which the server keeps under `id`."""

    kind: Literal["stored"] = "stored"
    id: Digest


class Vicinity(Settings):
    """Move towards one of the eight variations that `seed` gives."""

    kind: Literal["vicinity"]
    seed: Seed
    index: int = Field(ge=0, lt=VARIATIONS)
    across: str | None = None
    amount: Amount


class Transfer(Settings):
    """Keep z, and move the named fields towards other values."""

    kind: Literal["transfer"]
    conditions: Conditions
    amount: Amount


class Between(Settings):
    """Slide along the direction from one condition to another."""

    kind: Literal["between"]
    source: Conditions
    target: Conditions
    amount: Amount


class Saved(Settings):
    """Slide along a saved direction. It is named by the digest of its contents, which renaming does not change."""

    kind: Literal["saved"]
    direction: Digest
    amount: Amount


class Principal(Settings):
    """Slide along one of the directions in which a group of layers varies most under some conditions."""

    kind: Literal["principal"]
    conditions: Conditions
    layers: LayerGroup
    index: int = Field(ge=0, lt=PRINCIPAL_DIRECTIONS)
    amount: Amount


Step = Annotated[FromSeed | FromStore | Vicinity | Transfer | Between | Saved | Principal, Field(discriminator="kind")]


def _check_order(steps: list[Step]) -> list[Step]:
    starts = [index for index, step in enumerate(steps) if isinstance(step, FromSeed | FromStore)]
    if starts != [0]:
        raise ValueError("a picture has one start, as its first step")
    return steps


Picture = Annotated[list[Step], Field(max_length=MAX_STEPS), AfterValidator(_check_order)]
