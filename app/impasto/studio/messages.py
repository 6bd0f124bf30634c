"""What the page may ask, with the limits on each request."""

from typing import Annotated, Literal

from pydantic import Field

from impasto.directions import DirectionSpace
from impasto.provenance import Cell
from impasto_core.settings import Settings

MAX_UPLOAD_BYTES, MAX_UPLOAD_PIXELS = 32 << 20, 100_000_000
MAX_PICTURES, MAX_STOPS, MAX_TEXT = 36, 24, 2000

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Words = Annotated[str, Field(max_length=MAX_TEXT)]
Conditions = dict[str, Words | Annotated[list[Words], Field(max_length=100)] | dict[str, float] | None]
Amount = Annotated[float, Field(ge=-10, le=10)]


class Picture(Settings):
    """The page keeps each picture's state, and the lines of Python that led to it. The server only shows those."""

    cell: Cell
    steps: list[str] = Field(default_factory=list)


class Create(Settings):
    seeds: list[Seed] = Field(min_length=1, max_length=MAX_PICTURES)
    conditions: Conditions = Field(default_factory=dict)
    psi: Amount


class Vicinity(Settings):
    kind: Literal["vicinity"]
    seed: Seed
    index: int = Field(ge=0, lt=8)
    across: str | None = None
    amount: Amount


class Transfer(Settings):
    kind: Literal["transfer"]
    conditions: Conditions
    amount: Amount


class Saved(Settings):
    kind: Literal["saved"]
    name: str
    amount: Amount


class Between(Settings):
    kind: Literal["between"]
    source: Conditions
    target: Conditions
    amount: Amount


Edit = Annotated[Vicinity | Transfer | Saved | Between, Field(discriminator="kind")]


class Edits(Settings):
    """Each is applied to `picture` alone."""

    picture: Picture
    edits: list[Edit] = Field(min_length=1, max_length=MAX_PICTURES)


class NewDirection(Settings):
    name: str
    source: list[Picture] = Field(min_length=1, max_length=200)
    target: list[Picture] = Field(min_length=1, max_length=200)
    space: DirectionSpace = "both"


class Video(Settings):
    stops: list[Picture] = Field(min_length=2, max_length=MAX_STOPS)


class Name(Settings):
    name: str = Field(pattern=r"^\w[\w .-]*\.png$")


class Answer(Settings):
    number: int = Field(ge=0)
    matches: bool | None


class Page(Settings):
    field: str | None = None
    value: str | None = None
    start: int = Field(default=0, ge=0)


class Nothing(Settings):
    pass
