"""One open model, with everything that the studio keeps in memory for it."""

import base64
import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from impasto.latents import Latent
from impasto.model import Model
from impasto.studio.collection import Collection
from impasto.studio.pictures.encoder import EncoderGate
from impasto.studio.pictures.replay import Replayer
from impasto_core.errors import ImpastoError
from impasto_dataset.dataset import Dataset
from impasto_evaluation.datasets import find_training_dataset
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.storage.snapshots import keep_snapshot

Json = dict[str, Any]


@dataclass(frozen=True)
class Options:
    """What the studio was started with. Without a `dataset`, each model's own is looked for."""

    settings: EvaluateSettings
    dataset: Path | None = None
    device: str | None = None
    upscaler: Path | None = None

    @property
    def vgg(self) -> Path | None:
        """The local copy of VGG16's weights, if params.yaml names one."""
        return Path(self.settings.copies.vgg) if self.settings.copies.vgg else None


class Workspace:
    """A model as the endpoints use it. `replay.latent(steps)` gives the latent of any picture that the page names.

    `tuned_folder` holds the tuned copies of the studio's model, whichever version they were tuned from.
    """

    def __init__(self, model: Model, options: Options, tuned_folder: Path) -> None:
        self.model = model
        self.options = options
        self.tuned_folder = tuned_folder
        self.fingerprint = model.card.fingerprint
        self.dataset_folder = options.dataset or find_training_dataset(model.stored)
        self.encoder = EncoderGate(model)
        self.replay = Replayer(model, self.encoder)

    @cached_property
    def collection(self) -> Collection:
        """The model's training pictures."""
        if self.dataset_folder is None:
            raise ImpastoError("This needs the model's dataset. Start the studio again with --dataset FOLDER.")
        return Collection(self.model, Dataset(self.dataset_folder).training_part(), self.options.settings)

    def images(self, latents: Iterable[Latent], size: int | None = None) -> list[str]:
        """Draw latents, and return each picture as a data URL. One that is larger than `size` is scaled down."""
        pictures = list(self.model.pictures(latents))
        if size is not None:
            for picture in pictures:
                picture.thumbnail((size, size))
        return [data_url(picture) for picture in pictures]

    def keep_model(self) -> None:
        """Keep a running training from thinning out this model, if it is a snapshot that is still there."""
        with suppress(FileNotFoundError):
            keep_snapshot(self.model.stored.folder)

    def upscaler_for(self, size: int | None) -> Path | None:
        """Return the studio's upscaler, if it has one and `size` is larger than the model's pictures."""
        is_enlarged = size is not None and size > self.model.card.resolution
        return self.options.upscaler if is_enlarged else None


def png_bytes(picture: Image.Image) -> bytes:
    """Return a picture as a PNG file. It is not compressed, which would take longer than sending it on this machine."""
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=0)
    return file.getvalue()


def data_url(picture: Image.Image) -> str:
    """Return a picture as an address that holds it, for an `<img>` of the page."""
    return f"data:image/png;base64,{base64.b64encode(png_bytes(picture)).decode()}"


def from_data_url(address: str) -> Image.Image:
    """Return the picture that `data_url` put into an address."""
    _header, _, data = address.partition(",")
    return Image.open(io.BytesIO(base64.b64decode(data)), formats=["PNG"])
