"""Reading the `.pkl` files of NVIDIA's PyTorch StyleGAN2-ADA, and of its forks, without running any of their code.

A pickle names the functions and classes that rebuild its objects. Those that rebuild tensors and plain containers get
replacements of ours. Any other name is never imported: it becomes an `UnknownObject`, which does nothing.
"""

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
from impasto_core.pretrained import first_line

ADVICE = "Give a StyleGAN2-ADA PyTorch .pkl."


class UnknownObject:
    """Stands in for a class or function that we do not know, and for whatever the pickle would make with it.

    It accepts and ignores everything that a pickle can do to an object. `origin` is the name that it stands for.
    """

    origin = ""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        pass

    def __call__(self, *arguments: object) -> "UnknownObject":
        return self

    def _ignore(self, *arguments: object) -> None:
        pass

    __setstate__ = __setitem__ = append = extend = add = _ignore


@dataclass(frozen=True)
class PickledModule:
    """The attributes of a pickled `nn.Module`. The file also holds the module's source code, which is dropped unread.

    The methods raise ValueError if the module has a part of an unknown class.
    """

    state: dict[str, Any]

    def named_modules(self, prefix: str = "") -> Iterator[tuple[str, "PickledModule"]]:
        """Yield this module and all within it, each with the prefix that its tensors have in a state dict."""
        yield prefix, self
        for name, child in self.state["_modules"].items():
            if child is not None:
                yield from require_module(child).named_modules(f"{prefix}{name}.")

    def state_dict(self) -> dict[str, Tensor]:
        """Return the parameters and buffers by name, in float32."""
        tensors: dict[str, Tensor] = {}
        for prefix, module in self.named_modules():
            own = module.state["_parameters"] | module.state["_buffers"]
            tensors |= {prefix + name: tensor.float() for name, tensor in own.items() if tensor is not None}
        return tensors

    def values_of(self, attribute: str) -> set[Any]:
        """Return the distinct values that an attribute, such as `conv_clamp`, has among all layers."""
        return {module.state[attribute] for _, module in self.named_modules() if attribute in module.state}


def require_module(value: object) -> PickledModule:
    """Return `value` if it is a module in NVIDIA's form, or raise a ValueError that says what it is instead."""
    if isinstance(value, PickledModule):
        return value
    origin = value.origin if isinstance(value, UnknownObject) else type(value).__name__
    raise ValueError(f"it is made with {origin}, which Impasto does not know and will not run")


def read_networks(path: Path) -> dict[str, object]:
    """Return a file's entries by name. There is always a `G_ema`, and usually a `G` and a `D`."""
    with path.open("rb") as file:
        try:
            contents = _Unpickler(file).load()
        except Exception as error:  # noqa: BLE001 - a damaged pickle can raise anything.
            raise ImpastoError(f"{path} was not imported: {first_line(error)}. {ADVICE}") from None
    if not isinstance(contents, dict) or contents.get("G_ema") is None:
        raise ImpastoError(f"{path} holds no generator called G_ema. {ADVICE}")
    return contents


class _Unpickler(pickle.Unpickler):
    """An unpickler that imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("dnnlib.tflib"):
            raise pickle.UnpicklingError("it is from the TensorFlow version; convert it with NVIDIA's legacy.py first")
        origin = f"{module}.{name}"
        return _replacements().get(origin) or type("UnknownObject", (UnknownObject,), {"origin": origin})


class _EasyDict(dict[str, Any]):
    """Stands in for NVIDIA's dictionary class."""


class _NumpyType:
    """Stands in for a NumPy dtype, so that no pickle configures a real one."""

    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, _: object) -> None:
        pass


def _replacements() -> dict[str, Any]:
    """Return what stands in for each known name.

    A pickle can set attributes on what it is given, so the functions are made anew for each request.
    """

    def rebuild_scalar(dtype: _NumpyType, data: bytes) -> Any:
        return np.frombuffer(data, np.dtype(dtype.code)).item()

    def rebuild_tensor(storage: Any, offset: int, shape: tuple[int], strides: tuple[int], *_: object) -> Tensor:
        flat = torch.empty(0, dtype=storage.dtype).set_(storage)
        view = flat.as_strided(shape, strides, offset)
        # With strides of zero, a few bytes could otherwise stand for a tensor that fills the memory.
        if view.numel() > flat.numel():
            raise ValueError("a tensor is larger than its data")
        return view

    return {
        "builtins.set": set,
        "collections.OrderedDict": OrderedDict,
        "_codecs.encode": lambda text, _: codecs.encode(text, "latin-1"),
        "dnnlib.util.EasyDict": _EasyDict,
        "numpy.dtype": _NumpyType,
        "numpy.core.multiarray.scalar": rebuild_scalar,
        "numpy._core.multiarray.scalar": rebuild_scalar,
        "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        "torch._utils._rebuild_tensor_v2": rebuild_tensor,
        "torch.storage._load_from_bytes": lambda data: torch.load(io.BytesIO(data), "cpu", weights_only=True),
        "torch_utils.persistence._reconstruct_persistent_obj": lambda meta: PickledModule(meta["state"]),
    }
