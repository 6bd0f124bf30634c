"""Calling the compiled kernels. Each `struct` format here mirrors a struct in csrc/kernels.h."""

import ctypes
import math
import struct
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from impasto_training.ops.build import KernelError, build_for_cpu, build_for_cuda

DTYPES = (torch.float32, torch.bfloat16)
MAX_TAPS = 64
# How many pixels one call of a kernel body walks along. A GPU needs many short walks to fill it.
STRIPS = {"cpu": 256, "cuda": 16}
TARGET = struct.Struct("3iP")
BIAS_ACT = struct.Struct("4q3fq6P")
BIAS_ACT_BACKWARD = struct.Struct("4q3f3q7P")
FIR = struct.Struct(f"4q10i{MAX_TAPS}f2P")
BLUR = struct.Struct("4q6i8f2P")
NHWC = torch.channels_last


def open_library(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for entry in (library.bias_act, library.bias_act_backward, library.blur, library.fir):
        entry.argtypes, entry.restype = (ctypes.c_char_p, ctypes.c_char_p), ctypes.c_char_p
    return library


@cache
def library_for(device: torch.device) -> ctypes.CDLL:
    if device.type == "cpu":
        return open_library(build_for_cpu())
    major, minor = torch.cuda.get_device_capability(device)
    return open_library(build_for_cuda([10 * major + minor]))


def _launch(name: str, arguments: bytes, like: Tensor) -> None:
    entry, bfloat16 = getattr(library_for(like.device), name), DTYPES.index(like.dtype)
    if like.is_cuda:
        with torch.cuda.device(like.device):
            stream = torch.cuda.current_stream().cuda_stream
            error = entry(arguments, TARGET.pack(bfloat16, 0, like.device.index, stream))
    else:
        error = entry(arguments, TARGET.pack(bfloat16, torch.get_num_threads(), 0, 0))
    if error:
        raise KernelError(f"{name}: {error.decode()}")


def _dense(tensor: Tensor, layout: torch.memory_format) -> Tensor:
    tensor = tensor.contiguous(memory_format=layout)
    return tensor.clone(memory_format=layout) if tensor.data_ptr() % 16 else tensor


def _operand(tensor: Tensor | None, like: Tensor, *shapes: Sequence[int], image: bool = False) -> Tensor | None:
    """Kernels trust their pointers, so shapes, types and devices are settled here."""
    if tensor is None:
        return None
    dtype = like.dtype if image else torch.float32
    if tensor.shape not in shapes or tensor.dtype != dtype or tensor.device != like.device:
        got = f"{tensor.dtype} {tuple(tensor.shape)} on {tensor.device}"
        raise ValueError(f"Expected {dtype} {tuple(shapes[0])} on {like.device}, got {got}.")
    return _dense(tensor, NHWC if image else torch.contiguous_format)


def _pointers(*tensors: Tensor | None) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def _noise_stride(noise: Tensor | None) -> int:
    return 0 if noise is None or noise.shape[0] == 1 else noise.shape[2] * noise.shape[3]


@lru_cache
def _as_stored(clamp: float, dtype: torch.dtype) -> float:
    """The backward pass recognises clamped outputs by their stored, rounded value."""
    return clamp if clamp == math.inf else torch.tensor(clamp, dtype=dtype).item()


def bias_act(
    x: Tensor,
    scale: Tensor | None,
    noise: Tensor | None,
    strength: Tensor | None,
    bias: Tensor | None,
    slope: float,
    gain: float,
    clamp: float,
) -> Tensor:
    n, c, h, w = x.shape
    if noise is not None and strength is None:
        raise ValueError("Noise needs a strength.")
    x = _dense(x, NHWC)
    scale, bias, strength = _operand(scale, x, (n, c)), _operand(bias, x, (c,)), _operand(strength, x, ())
    noise = _operand(noise, x, (n, 1, h, w), (1, 1, h, w))
    y = torch.empty_like(x, memory_format=NHWC)
    pointers = _pointers(x, scale, noise, strength, bias, y)
    _launch("bias_act", BIAS_ACT.pack(n, h, w, c, slope, gain, clamp, _noise_stride(noise), *pointers), x)
    return y


def bias_act_backward(
    dy: Tensor,
    y: Tensor | None,
    x: Tensor | None,
    scale: Tensor | None,
    noise: Tensor | None,
    slope: float,
    gain: float,
    clamp: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gradients of x, scale, bias and strength."""
    n, c, h, w = dy.shape
    dy = _dense(dy, NHWC)
    y, x = _operand(y, dy, dy.shape, image=True), _operand(x, dy, dy.shape, image=True)
    scale, noise = _operand(scale, dy, (n, c)), _operand(noise, dy, (n, 1, h, w), (1, 1, h, w))
    strip = STRIPS[dy.device.type]
    strips = -(-h * w // strip)
    dx, sums = torch.empty_like(dy, memory_format=NHWC), dy.new_empty((n, strips, 3, c), dtype=torch.float32)
    sizes = (n, strips, 1, c, slope, gain, _as_stored(clamp, dy.dtype), _noise_stride(noise), h * w, strip)
    _launch("bias_act_backward", BIAS_ACT_BACKWARD.pack(*sizes, *_pointers(dy, y, x, scale, noise, dx, sums)), dy)
    by_x, plain, by_noise = sums.unbind(2)
    return dx, by_x.sum(1), plain.sum((0, 1)), by_noise.sum()


def fir_output(x: Tensor, vertical: Sequence[int], horizontal: Sequence[int]) -> Tensor:
    """The empty result of `fir`; each axis is (taps, up, down, pad before, pad after)."""
    height, width = (
        (size * up + before + after - taps) // down + 1
        for size, (taps, up, down, before, after) in zip(x.shape[2:], (vertical, horizontal), strict=True)
    )
    return torch.empty((*x.shape[:2], height, width), dtype=x.dtype, device=x.device, memory_format=NHWC)


def fir(x: Tensor, taps: Sequence[float], vertical: Sequence[int], horizontal: Sequence[int]) -> Tensor:
    if not len(taps) == vertical[0] * horizontal[0] <= MAX_TAPS or min(*vertical[:3], *horizontal[:3]) < 1:
        raise ValueError(f"A filter has up to {MAX_TAPS} taps, as many as its axes say, and positive rates.")
    x, y = _dense(x, NHWC), fir_output(x, vertical, horizontal)
    n, c, h, w = y.shape
    if (*vertical[:3], *horizontal[:3]) == (4, 1, 1) * 2 and (factors := _separate(tuple(taps))):
        strip = STRIPS[x.device.type]
        sizes = (n, h, -(-w // strip), c, *x.shape[2:], w, strip, vertical[3], horizontal[3])
        _launch("blur", BLUR.pack(*sizes, *factors, *_pointers(x, y)), x)
    else:
        axes = (x.shape[2], *vertical[:4], x.shape[3], *horizontal[:4])
        _launch("fir", FIR.pack(n, h, w, c, *axes, *taps, *[0] * (MAX_TAPS - len(taps)), *_pointers(x, y)), x)
    return y


@lru_cache
def _separate(taps: tuple[float, ...]) -> list[float] | None:
    """The vertical and then the horizontal factor of 4 x 4 taps, if they are an outer product."""
    grid = np.reshape(taps, (4, 4))
    vertical, horizontal = grid.sum(axis=1), grid.sum(axis=0) / (grid.sum() or 1)
    return [*vertical, *horizontal] if np.allclose(np.outer(vertical, horizontal), grid, 1e-6, 0) else None
