"""One open model, with everything that the studio keeps in memory for it."""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from impasto.latents import Latent
from impasto.model import Model
from impasto.studio.collection import Collection, find_dataset
from impasto.studio.pictures.encoder import EncoderGate
from impasto.studio.pictures.replay import Replayer
from impasto_core.errors import ImpastoError
from impasto_dataset.dataset import Dataset
from impasto_evaluation.settings import EvaluateSettings

Json = dict[str, Any]


@dataclass(frozen=True)
class Options:
    """What the studio was started with. Without a `dataset`, each model's own is looked for."""

    settings: EvaluateSettings
    dataset: Path | None = None
    device: str | None = None

    @property
    def vgg(self) -> Path | None:
        """The local copy of VGG16's weights, if params.yaml names one."""
        return Path(self.settings.copies.vgg) if self.settings.copies.vgg else None


class Workspace:
    """A model as the endpoints use it. `replay.latent(steps)` gives the latent of any picture that the page names."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model = model
        self.options = options
        self.fingerprint = model.card.fingerprint
        self.dataset_folder = options.dataset or find_dataset(model)
        self.encoder = EncoderGate(model)
        self.replay = Replayer(model, self.encoder)

    @cached_property
    def collection(self) -> Collection:
        """The model's training pictures."""
        if self.dataset_folder is None:
            raise ImpastoError("This needs the model's dataset. Start the studio again with --dataset FOLDER.")
        return Collection(self.model, Dataset(self.dataset_folder), self.options.settings)

    def images(self, latents: Iterable[Latent]) -> list[str]:
        """Draw latents, and return each picture as a data URL."""
        return [data_url(picture) for picture in self.model.pictures(latents)]


def png_bytes(picture: Image.Image) -> bytes:
    """Return a picture as a PNG file. It is not compressed, which would take longer than sending it on this machine."""
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=0)
    return file.getvalue()


def data_url(picture: Image.Image) -> str:
    """Return a picture as an address that holds it, for an `<img>` of the page."""
    return f"data:image/png;base64,{base64.b64encode(png_bytes(picture)).decode()}"
