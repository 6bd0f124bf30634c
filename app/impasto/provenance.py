"""The record inside each PNG, from which the model draws that PNG again."""

import base64
import binascii
import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
from PIL import PngImagePlugin
from pydantic import Field
from safetensors import SafetensorError

from impasto.latents import Latent, shared_space
from impasto.model import Model
from impasto.output.files import RECORD_KEY
from impasto.output.scaling import NATURAL, Scaling, Size
from impasto.truncation import Truncation
from impasto_core.errors import ImpastoError
from impasto_core.formats import Format, Header
from impasto_core.settings import Settings


def _add_scaling(record: Header) -> Header:
    """Upgrade a record of version 1, whose picture was never scaled."""
    return record | {"version": 2, "size": None, "upscaler": None}


SLIDE_PREFIX = "slide."
RECORD_FORMAT = Format("picture record", 2, migrations={1: _add_scaling})


class Cell(Settings):
    """The stored form of one latent.

    A picture that came straight from a seed needs only its `origin` and `truncation`. An edited or inverted one also
    carries `tensors`: its w, z, c and slides as a safetensors file in base64.
    """

    origin: dict[str, Any]
    truncation: Truncation
    tensors: str | None = None

    @classmethod
    def of(cls, latent: Latent) -> "Cell":
        """Return the stored form of a latent."""
        if "seed" in latent.origin:
            return cls(origin=latent.origin, truncation=latent.truncation)
        tensors = {"w": latent.w, "z": latent.z, "c": latent.c}
        tensors |= {SLIDE_PREFIX + field: slide for field, slide in latent.slides.items()}
        data = safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
        return cls(origin=latent.origin, truncation=latent.truncation, tensors=base64.b64encode(data).decode())

    def latent(self, model: Model) -> Latent:
        """Restore the latent, raising an ImpastoError if the cell is damaged or does not fit the model."""
        try:
            if self.tensors is None:
                return next(model.stream([self.origin["seed"]], dict(self.origin["conditions"]), self.truncation))
            tensors = safetensors.torch.load(base64.b64decode(self.tensors))
            w, z, c = (tensors[name].to(model.generator.device).float() for name in ("w", "z", "c"))
        except (KeyError, TypeError, binascii.Error, SafetensorError) as error:
            raise ImpastoError(f"The picture's record is damaged ({error}). Use `impasto invert`.") from None

        slides = {
            name.removeprefix(SLIDE_PREFIX): tensor.to(w)
            for name, tensor in tensors.items()
            if name.startswith(SLIDE_PREFIX)
        }
        latent = Latent(model.space, w, z, c, self.truncation, self.origin, slides)
        if not _fits_its_model(latent):
            raise ImpastoError("The picture's record does not fit this model. Use `impasto invert`.")
        return latent


def _fits_its_model(latent: Latent) -> bool:
    """Tell whether a latent's tensors have the shapes that its generator takes, and whether its w is finite."""
    generator = latent.space.generator
    if latent.z.shape != (generator.prior.dimensions,) or latent.c.shape != (generator.schema.width,):
        return False
    mapped = generator.map(latent.z[None], latent.c[None])[0]
    return all(w.shape == mapped.shape and w.isfinite().all() for w in [latent.w, *latent.slides.values()])


class Record(Settings):
    """What a PNG stores about how it was made.

    `model` is the model's fingerprint, and `cells` holds the latents in rows. A sheet also has a `title`, and labels
    for its `rows` and `columns`. A scaled picture has the `size` that was asked for, and its `upscaler`'s file name.
    """

    version: Literal[2] = 2
    model: str
    synthetic_data: bool
    cells: list[list[Cell]]
    title: str | None = None
    rows: list[str] = Field(default_factory=list)
    columns: list[str] = Field(default_factory=list)
    size: Size | None = None
    upscaler: str | None = None

    @classmethod
    def of(
        cls,
        latents: Sequence[Sequence[Latent]],
        scaling: Scaling = NATURAL,
        title: str | None = None,
        rows: Sequence[str] = (),
        columns: Sequence[str] = (),
    ) -> "Record":
        """Return the record of rows of latents."""
        card = shared_space([latent for row in latents for latent in row]).card
        return cls(
            model=card.fingerprint,
            synthetic_data=card.synthetic,
            cells=[[Cell.of(latent) for latent in row] for row in latents],
            title=title,
            rows=list(rows),
            columns=list(columns),
            size=scaling.size,
            upscaler=scaling.upscaler.name if scaling.upscaler else None,
        )

    def as_png_info(self) -> PngImagePlugin.PngInfo:
        """Return the record as a PNG text chunk. It is not compressed, because Pillow inflates only a megabyte."""
        info = PngImagePlugin.PngInfo()
        info.add_itxt(RECORD_KEY, self.model_dump_json(exclude_none=True))
        return info

    def latents(self, model: Model) -> list[list[Latent]]:
        """Restore the rows of latents, raising an ImpastoError if another model made them."""
        if self.model != model.card.fingerprint:
            raise ImpastoError(
                f"This picture is from the model {self.model}, not {model.card.fingerprint}. Use that model, which "
                "`impasto models` lists if it was trained here, or bring the picture in with `impasto invert`."
            )
        return [[cell.latent(model) for cell in row] for row in self.cells]


def read_record(path: str | PathLike[str]) -> Record:
    """Read the record of a PNG that Impasto wrote, raising an ImpastoError for any other file."""
    if not Path(path).is_file():
        raise ImpastoError(f"There is no file {path}. Give a PNG, or seeds such as 0-3 or 7:style=Baroque.")
    no_record = ImpastoError(f"{path} carries no record that Impasto wrote. `impasto invert` finds its latent.")
    try:
        # `Image.open` would refuse a picture of printing size, although no pixel is decoded here.
        with PngImagePlugin.PngImageFile(Path(path)) as picture:
            stored = json.loads(picture.info[RECORD_KEY])
        version = stored["version"]
    except (OSError, SyntaxError, KeyError, TypeError, ValueError):
        raise no_record from None

    current = RECORD_FORMAT.upgrade(stored, version, path)
    try:
        return Record.model_validate(current)
    except ValueError:
        raise no_record from None
