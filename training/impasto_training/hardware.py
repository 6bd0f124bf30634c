"""Choosing the device and number format, and preparing the process for large tensors."""

import ctypes
import platform
from typing import get_args

import torch

from impasto_core.errors import ImpastoError, suggest
from impasto_training.settings import Precision

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else a CUDA GPU or Apple's, if there is one."""
    best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.empty(0, device=name or best).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ImpastoError(f"The device '{name}' cannot be used: {str(error)[:120]}. Try cpu or cuda.") from None
    return device


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}" if device.type == "cpu" else device.type


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the processor computes in it; emulated, it is slower than float32."""
    if precision not in get_args(Precision):
        raise ImpastoError(f"There is no precision '{precision}'. {suggest(precision, get_args(Precision))}")
    if precision != "auto":
        return getattr(torch, precision)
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
