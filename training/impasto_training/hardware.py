"""Choosing the device and number format, and preparing the process for large tensors."""

import ctypes
import platform

import torch

from impasto_dataset.errors import ImpastoError
from impasto_training.settings import Precision

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else a CUDA GPU if there is one."""
    try:
        device = torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ImpastoError(f"The device '{name}' cannot be used: {str(error)[:120]}. Try cpu or cuda.") from None
    return device


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the processor computes in it; emulated, it is slower than float32."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def keep_freed_memory() -> None:
    """glibc returns large blocks to the system, and every step then pays for fresh pages. Stop that."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
