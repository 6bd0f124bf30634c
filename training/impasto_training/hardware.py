"""Choosing the device and the number format, and preparing the process for large tensors."""

import ctypes
import logging
import platform
from typing import get_args

import torch

from impasto_core.errors import ImpastoError, suggest
from impasto_training.settings import Precision

log = logging.getLogger("impasto")

# GPUs compute in bfloat16 from this compute capability on, which is Ampere's.
BFLOAT16_CAPABILITY = (8, 0)
# Two parameters of glibc's `mallopt`, from <malloc.h>.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4


def choose_device(name: str | None = None) -> torch.device:
    """Return the named device. Without a name, return a GPU that PyTorch can use, or else the CPU."""
    device = _parse_device(name or _best_device_name())
    problem = gpu_problem(device) if device.type == "cuda" else None
    if problem is None:
        return device
    if name:
        raise ImpastoError(f"The device '{name}' cannot be used. {problem}")
    log.warning(f"Going on with the CPU. {problem}")
    return torch.device("cpu")


def _best_device_name() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _parse_device(name: str) -> torch.device:
    """Return the device as its tensors report it, which for a GPU is with its index."""
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise _unusable(name, error) from None


def _unusable(name: str, error: Exception) -> ImpastoError:
    return ImpastoError(f"The device '{name}' cannot be used: {str(error)[:120]}. Try cpu or cuda.")


def gpu_problem(device: torch.device) -> str | None:
    """Say why the installed PyTorch cannot run on a CUDA GPU, or return None if it can.

    PyTorch reports such a GPU as available, and only fails when it first launches a kernel there.
    """
    try:
        torch.ones(1, device=device)
    except RuntimeError as error:
        if "no kernel image is available" not in str(error):
            raise _unusable(str(device), error) from None
        major, minor = torch.cuda.get_device_capability(device)
        return (
            f"PyTorch {torch.__version__} has no code for the {device_name(device)}, which is sm_{major}{minor}. "
            f"It was built for {', '.join(torch.cuda.get_arch_list())}. "
            "To use this GPU, install a build for it from pytorch.org/get-started."
        )
    return None


def device_name(device: torch.device) -> str:
    """Describe a device for a person: a GPU by its model, and a CPU by its architecture and vector instructions."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        return f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}"
    return device.type


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """Return the number format of a precision. `auto` is bfloat16 where the device computes in it, else float32.

    Emulated bfloat16 is slower than float32.
    """
    if precision not in get_args(Precision):
        raise ImpastoError(f"There is no precision '{precision}'. {suggest(precision, get_args(Precision))}")
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.get_device_capability(device) >= BFLOAT16_CAPABILITY
    else:
        has_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def dtype_name(dtype: torch.dtype) -> str:
    """Return a number format's name as the settings spell it, such as `bfloat16`."""
    return str(dtype).removeprefix("torch.")


def keep_freed_memory() -> None:
    """Stop glibc from returning large freed blocks to the system, or every step would pay for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
