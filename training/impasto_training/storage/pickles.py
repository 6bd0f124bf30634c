"""Reading the `.pkl` files of NVIDIA's PyTorch StyleGAN2-ADA without running the code that they carry."""

import codecs
import io
import pickle
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from impasto_core.errors import ImpastoError


@dataclass(frozen=True)
class PickledModule:
    """A network's attributes. Its source code, which the file holds too, is dropped unread."""

    state: dict[str, Any]

    def modules(self, prefix: str = "") -> Iterator[tuple[str, "PickledModule"]]:
        yield prefix, self
        for name, child in self.state["_modules"].items():
            if child is not None:
                yield from child.modules(f"{prefix}{name}.")

    def tensors(self) -> dict[str, Tensor]:
        return {
            prefix + name: tensor.float()
            for prefix, module in self.modules()
            for name, tensor in (module.state["_parameters"] | module.state["_buffers"]).items()
            if tensor is not None
        }

    def setting(self, name: str) -> set[Any]:
        """The values that an attribute takes among all layers."""
        return {module.state[name] for _, module in self.modules() if name in module.state}


class _Attributes(dict[str, Any]):
    """Stands in for the original's dictionary class."""


class _NumberType:
    """Stands in for a NumPy type, so that no pickle configures a real one."""

    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, _: object) -> None:
        pass


def _tensor(storage: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object) -> Tensor:
    flat = torch.empty(0, dtype=storage.dtype).set_(storage)
    view = flat.as_strided(shape, strides, offset)
    if view.numel() > flat.numel():
        raise ValueError("a tensor is larger than its data")
    return view


def _allowed() -> dict[str, Any]:
    def number(kind: _NumberType, data: bytes) -> Any:
        return np.frombuffer(data, np.dtype(kind.code)).item()

    return {
        "builtins.set": set,
        "collections.OrderedDict": OrderedDict,
        "_codecs.encode": lambda text, _: codecs.encode(text, "latin-1"),
        "dnnlib.util.EasyDict": _Attributes,
        "numpy.dtype": _NumberType,
        "numpy.core.multiarray.scalar": number,
        "numpy._core.multiarray.scalar": number,
        "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        "torch._utils._rebuild_tensor_v2": lambda *arguments: _tensor(*arguments),
        "torch.storage._load_from_bytes": lambda data: torch.load(io.BytesIO(data), "cpu", weights_only=True),
        "torch_utils.persistence._reconstruct_persistent_obj": lambda meta: PickledModule(meta["state"]),
    }


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("dnnlib.tflib"):
            raise pickle.UnpicklingError("it is from the TensorFlow version; convert it with NVIDIA's legacy.py first")
        if (found := _allowed().get(f"{module}.{name}")) is None:
            raise pickle.UnpicklingError(
                f"it asks for {module}.{name}, which is neither a tensor nor a known container"
            )
        return found


def read_networks(path: Path) -> dict[str, PickledModule]:
    """The file's networks by name: `G_ema`, and usually `G` and `D`."""
    with path.open("rb") as file:
        try:
            networks = {k: v for k, v in _Unpickler(file).load().items() if isinstance(v, PickledModule)}
        except Exception as error:  # noqa: BLE001 - a damaged pickle can raise anything.
            cause = (str(error) or "it is cut short").splitlines()[0]
            raise ImpastoError(f"{path} was not imported: {cause}. Give a StyleGAN2-ADA PyTorch .pkl.") from None
    if "G_ema" not in networks:
        raise ImpastoError(f"{path} holds no generator called G_ema. Give a StyleGAN2-ADA PyTorch .pkl.")
    return networks
