"""Impasto: train, steer and measure generators of pictures.

model = impasto.load("models/main")
pictures = model.generate(seeds=range(8), conditions={"style": "Baroque"})
"""

from os import PathLike
from typing import TYPE_CHECKING

from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    from impasto.model import Model
    from impasto_training.settings import Precision

__all__ = ["ImpastoError", "load"]


def load(path: str | PathLike[str], device: str | None = None, precision: "Precision" = "auto") -> "Model":
    """Open a model folder or a Hugging Face repository, on a GPU if there is one and `device` names no other."""
    from impasto.model import Model

    return Model(path, device, precision)
