"""Handing work to the compiled kernels. Each `struct` format mirrors a struct in csrc/grid.h."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from impasto_training.ops.build import KernelError, build_for_cpu, build_for_cuda

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
NHWC = torch.channels_last
GRID, TARGET = "q4iP", struct.Struct("2iP")
# A GPU wants enough short walks to fill it several times; longer ones spend less on their start and their sums.
GPU_THREADS, GPU_STRIP, GPU_TEAM, CPU_TEAM = 2**18, 32, 32, 8


@cache
def library_path(device: torch.device, dtype: torch.dtype) -> Path:
    if device.type == "cpu":
        return build_for_cpu(dtype)
    major, minor = torch.cuda.get_device_capability(device)
    return build_for_cuda(dtype, [10 * major + minor])


@cache
def entry_point(path: Path, name: str) -> Callable[[bytes, bytes], bytes | None]:
    entry = getattr(ctypes.CDLL(str(path)), name)
    entry.argtypes, entry.restype = (ctypes.c_char_p, ctypes.c_char_p), ctypes.c_char_p
    return entry


def launch(name: str, arguments: bytes, device: torch.device, dtype: torch.dtype) -> None:
    entry = entry_point(library_path(device, dtype), name)
    if device.type == "cuda":
        with torch.cuda.device(device):
            error = entry(arguments, TARGET.pack(0, device.index, torch.cuda.current_stream().cuda_stream))
    else:
        error = entry(arguments, TARGET.pack(torch.get_num_threads(), 0, 0))
    if error:
        raise KernelError(f"{name}: {error.decode()}")


def on_gpu(x: Tensor) -> bool:
    """Whether `x` is on a GPU, where each walk gets a thread of its own and reading a value back would stall."""
    return x.is_cuda


def plane(x: Tensor, height: int, width: int) -> tuple[int, int, int, int]:
    return (height, width, width, 1) if on_gpu(x) else (width, height, 1, width)


def grid(x: Tensor, channels: int, length: int, lines: int) -> tuple[int, int, int, int, int]:
    """Samples, walks, walks in a team, channels, and pixels in a walk."""
    n = x.shape[0]
    if not on_gpu(x):
        return n, lines, CPU_TEAM, channels, length
    longest = max(1, min(GPU_STRIP, n * lines * length * -(-channels // 8) // GPU_THREADS))
    strips = max(1, round(length / longest))
    return n, lines * strips, GPU_TEAM, channels, -(-length // strips)


def dense(tensor: Tensor, layout: torch.memory_format = NHWC) -> Tensor:
    tensor = tensor.contiguous(memory_format=layout)
    return tensor.clone(memory_format=layout) if tensor.data_ptr() % 16 else tensor


def operand(tensor: Tensor | None, device: torch.device, dtype: torch.dtype, *shapes: Sequence[int]) -> Tensor | None:
    """Kernels trust their pointers, so shapes, types and devices are settled here."""
    if tensor is None:
        return None
    if tensor.shape not in shapes or tensor.dtype != dtype or tensor.device != device:
        got = f"{tensor.dtype} {tuple(tensor.shape)} on {tensor.device}"
        raise ValueError(f"Expected {dtype} {tuple(shapes[0])} on {device}, got {got}.")
    return dense(tensor, NHWC if tensor.ndim == 4 else torch.contiguous_format)


def pointers(*tensors: Tensor | None) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
