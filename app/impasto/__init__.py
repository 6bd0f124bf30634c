"""Impasto trains, steers and measures generators of pictures.

`impasto.load` opens a trained model, and the model draws pictures:

    model = impasto.load("models/main")
    pictures = model.generate(seeds=range(8), conditions={"style": "Baroque"})

`impasto.build`, `impasto.train` and `impasto.evaluate` run the stages of the pipeline.

Importing this package is quick, because PyTorch loads only when a model does.
"""

from os import PathLike
from typing import TYPE_CHECKING

from impasto.stages import build, evaluate, train
from impasto_core.cores import configure_thread_pools
from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    from impasto.model import Model
    from impasto_training.settings import Precision

__all__ = ["ImpastoError", "build", "evaluate", "load", "train"]

# This must happen before any module of the package imports PyTorch.
configure_thread_pools()


def load(path: str | PathLike[str], device: str | None = None, precision: "Precision" = "auto") -> "Model":
    """Open a model from its folder or from a Hugging Face repository.

    The model runs on a GPU if there is one, unless `device` names another, such as `"cpu"` or `"cuda:1"`.
    `precision` is `"float32"`, `"bfloat16"` or `"float16"`. By default a CPU draws in float32, and a GPU in
    bfloat16 if it has that.
    """
    from impasto.model import Model

    return Model(path, device, precision)
