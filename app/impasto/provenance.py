"""The record inside each PNG, from which the model makes that PNG again."""

import base64
import binascii
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
from PIL import Image, PngImagePlugin
from safetensors import SafetensorError

from impasto.latents import Latent
from impasto.model import Model
from impasto.truncation import Truncation
from impasto_core.errors import ImpastoError
from impasto_core.settings import Settings

KEY = "impasto"


class Cell(Settings):
    """One picture. A seed and its conditions determine it; an edited one carries its tensors, in base64."""

    origin: dict[str, Any]
    truncation: Truncation
    tensors: str | None = None

    @classmethod
    def of(cls, latent: Latent) -> "Cell":
        if "seed" in latent.origin:
            return cls(origin=latent.origin, truncation=latent.truncation)
        data = safetensors.torch.save({name: getattr(latent, name).cpu().contiguous() for name in "wzc"})
        return cls(origin=latent.origin, truncation=latent.truncation, tensors=base64.b64encode(data).decode())

    def latent(self, model: Model) -> Latent:
        try:
            if self.tensors is None:
                return next(model.stream([self.origin["seed"]], dict(self.origin["conditions"]), self.truncation))
            stored = safetensors.torch.load(base64.b64decode(self.tensors))
            tensors = {name: stored[name] for name in "wzc"}
        except (KeyError, TypeError, binascii.Error, SafetensorError) as error:
            raise ImpastoError(f"The picture's record is damaged ({error}). Use `impasto invert`.") from None
        w, z, c = (tensors[name].to(model.generator.device).float() for name in "wzc")
        fits = (z.shape, c.shape) == ((model.generator.prior.dimensions,), (model.schema.width,))
        if not fits or w.shape != model.generator.map(z[None], c[None]).shape[1:] or not w.isfinite().all():
            raise ImpastoError("The picture's record does not fit this model. Use `impasto invert`.")
        return Latent(model, w, z, c, self.truncation, self.origin)


class Record(Settings):
    """`model` is the model's fingerprint. A sheet has a `title`, and labels for its rows and columns."""

    version: Literal[1] = 1
    model: str
    synthetic_data: bool
    cells: list[list[Cell]]
    title: str | None = None
    rows: list[str] = []  # noqa: RUF012 - pydantic copies defaults.
    columns: list[str] = []  # noqa: RUF012

    def chunk(self) -> PngImagePlugin.PngInfo:
        """Uncompressed, because Pillow refuses to inflate a text of over a megabyte."""
        info = PngImagePlugin.PngInfo()
        info.add_itxt(KEY, self.model_dump_json(exclude_none=True))
        return info

    def latents(self, model: Model) -> list[list[Latent]]:
        if self.model != model.card.fingerprint:
            raise ImpastoError(
                f"This picture is from the model {self.model}, not {model.card.fingerprint}. "
                "Use that model, or bring the picture into this one with `impasto invert`."
            )
        return [[cell.latent(model) for cell in row] for row in self.cells]


def read_record(path: str | PathLike[str]) -> Record:
    if not Path(path).is_file():
        raise ImpastoError(f"There is no file {path}. Give a PNG, or seeds such as 0-3 or 7:style=Baroque.")
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return Record.model_validate_json(picture.info[KEY])
    except (OSError, KeyError, ValueError):
        raise ImpastoError(
            f"{path} carries no record that this Impasto wrote. `impasto invert` finds its latent."
        ) from None
