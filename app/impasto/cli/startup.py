"""Importing PyTorch and the model's code quickly, for commands whose own work takes only a moment."""

import gc
import importlib
import sys

MODEL_MODULE = "impasto.model"


def import_model_code() -> None:
    """Import all that `impasto.load` needs, out of the garbage collector's sight.

    The imports make hundreds of thousands of objects that live as long as the process. The collector would go through
    them several times while they load and again at exit, which is a third of the time that one picture takes.
    """
    if MODEL_MODULE in sys.modules:
        return
    gc.disable()
    try:
        importlib.import_module(MODEL_MODULE)
    finally:
        gc.freeze()
        gc.enable()
