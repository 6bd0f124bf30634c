"""Deciding whether the kernels run, or their references.

A kernel is used where it builds and passes its self-check. The environment variable IMPASTO_KERNELS changes that:
`off` always uses the references, and `require` makes it an error to fall back on them.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from impasto_core.errors import ImpastoError
from impasto_training.ops import parity
from impasto_training.ops.native import launch

log = logging.getLogger("impasto")
_uses_references = False


@contextmanager
def reference_path() -> Iterator[None]:
    """Use the references in place of the kernels within this block."""
    global _uses_references
    before = _uses_references
    _uses_references = True
    try:
        yield
    finally:
        _uses_references = before


def has_kernels(device: torch.device, dtype: torch.dtype) -> bool:
    """Return whether operators on such tensors run as kernels. The first call may build and check them."""
    if _uses_references or torch.compiler.is_exporting() or dtype not in launch.DTYPES:
        return False
    return kernel_problem(device, dtype) is None


@cache
def kernel_problem(device: torch.device, dtype: torch.dtype) -> str | None:
    """Build and check the kernels, once in each process. Return why they cannot be used, or None if they can."""
    mode = os.environ.get("IMPASTO_KERNELS") or "auto"
    if mode not in ("auto", "off", "require"):
        raise ImpastoError(f"IMPASTO_KERNELS is '{mode}'. Set it to auto, off or require.")
    if mode == "off":
        return "IMPASTO_KERNELS is off"
    if device.type not in ("cpu", "cuda"):
        if mode == "require":
            raise ImpastoError(f"IMPASTO_KERNELS is require, but there are no kernels for {device.type}.")
        return f"there are none for {device.type}"

    try:
        parity.check_once(device, dtype)
    except (RuntimeError, OSError) as error:
        if mode == "require":
            raise ImpastoError(f"IMPASTO_KERNELS is require, but the kernels for {device} fail: {error}") from None
        log.warning(f"Using slower, plain PyTorch in place of the {dtype} kernels for {device}: {error}")
        return str(error)
    return None
