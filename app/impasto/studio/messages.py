"""The requests that the page may send, with their limits."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, ValidationError

from impasto.output.scaling import MAX_SIDE, MIN_SIDE
from impasto.provenance import Cell
from impasto.studio.pictures import steps
from impasto.video.sound import Feature
from impasto.video.timeline import Easing
from impasto_core.errors import ImpastoError
from impasto_core.settings import Settings

Request = TypeVar("Request", bound=Settings)

MAX_UPLOAD_BYTES = 32 << 20
MAX_UPLOAD_PIXELS = 100_000_000
MAX_NAME_CHARACTERS = 60
MAX_PICTURES = 36
MAX_EXAMPLES = 200
MAX_BROWSED = 2400

# A field's description is what the user reads when a request breaks that field's rules.
_PICTURE_RULE = (
    f"This picture's steps are damaged, or there are more than {steps.MAX_STEPS}. "
    "Undo or go back. To go on from a long history, download the picture and drop it here."
)
Picture = Annotated[steps.Picture, Field(description=_PICTURE_RULE)]
Pictures = Annotated[list[steps.Picture], Field(max_length=MAX_PICTURES, description=_PICTURE_RULE)]
Examples = Annotated[
    list[steps.Picture],
    Field(min_length=1, max_length=MAX_EXAMPLES, description=f"Mark 1 to {MAX_EXAMPLES} pictures on each side."),
]
# The longer side of a picture. None leaves it as the model draws it.
Size = Annotated[
    int | None, Field(ge=MIN_SIDE, le=MAX_SIDE, description=f"Choose a size of up to {MAX_SIDE:,} pixels.")
]


@dataclass(frozen=True)
class Upload:
    """A file from the user's computer."""

    name: str
    data: bytes

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """Yield a temporary file with the upload's contents, and as much of its name as is safe."""
        name = Path(self.name.replace("\0", "")).name[-MAX_NAME_CHARACTERS:].lstrip(".")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name or "picture")
            path.write_bytes(self.data)
            yield path


class Nothing(Settings):
    """A request without arguments."""


class Create(Settings):
    """Draw some seeds under the same conditions, no larger than `size`."""

    seeds: list[steps.Seed] = Field(
        max_length=MAX_PICTURES, description=f"Ask for up to {MAX_PICTURES} seeds, from 0 to {2**32 - 1}."
    )
    conditions: steps.Conditions = Field(
        default_factory=dict,
        description=f"A condition is damaged, or longer than {steps.MAX_TEXT:,} characters. Set it to Any.",
    )
    psi: steps.Amount = Field(description="Variety (psi) must be a number from -10 to 10.")
    size: Size = None


class Draw(Settings):
    """Draw some pictures, no larger than `size`."""

    pictures: Pictures
    size: Size = None


class OnePicture(Settings):
    """Do something with one picture."""

    picture: Picture


class Download(Settings):
    """Write a picture as a PNG file of some size."""

    picture: Picture
    size: Size = None


class Key(Settings):
    """A key picture of a video, with the time and the easing of the way to the next."""

    picture: steps.Picture
    seconds: float
    easing: Easing


class Sound(Settings):
    """A stored sound, and how it moves a video: along a saved `direction`, or else faster and slower."""

    id: steps.Digest
    follow: Feature
    direction: steps.Digest | None
    strength: steps.Amount


class Video(Settings):
    """A timeline, with all settings of its video."""

    keys: list[Key] = Field(min_length=2, max_length=MAX_PICTURES, description=f"Give 2 to {MAX_PICTURES} whole keys.")
    fps: int
    size: Size
    loop: bool
    sound: Sound | None


class Named(Settings):
    """Do something with a favourite or a direction."""

    name: str


class Rename(Settings):
    """Give a direction another name."""

    name: str
    new_name: str


class LearnDirection(Settings):
    """Save the direction from the mean of some examples to the mean of others."""

    name: str
    source: Examples
    target: Examples


class SaveDirection(Settings):
    """Save a principal direction under a name."""

    name: str
    edit: steps.Principal


class Likeness(Settings):
    """Store a latent that an inversion reported, with the Python that makes it and the picture that it imitates."""

    cell: Cell
    code: str
    target: str = Field(pattern=r"^data:image/png;base64,")


class Answer(Settings):
    """Say whether a review's picture matches what was asked of one field."""

    picture: str
    field: str
    matches: bool


class Browse(Settings):
    """List the first `count` training pictures that have a value. An empty `field` stands for all pictures."""

    field: str
    value: str
    count: int = Field(ge=1, le=MAX_BROWSED, description=f"The page shows up to {MAX_BROWSED:,} training pictures.")


def parse(kind: type[Request], body: bytes) -> Request:
    """Read a request of this kind, raising an ImpastoError in plain words if it is malformed or beyond a limit."""
    advice = "The studio cannot read this request. Load the page again, or press Start afresh."
    try:
        return kind.model_validate(json.loads(body))
    except ValidationError as error:
        location = error.errors()[0]["loc"]
        field = kind.model_fields.get(str(location[0])) if location else None
        if field and field.description:
            advice = field.description
        raise ImpastoError(advice) from None
    except (ValueError, RecursionError):
        raise ImpastoError(advice) from None
