"""Handing work to the compiled kernels: dividing it up, checking its tensors, and calling the library.

csrc/common/grid.h explains the walks and teams into which work is divided.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from impasto_training.ops.native.arguments import Grid, Plane, Target
from impasto_training.ops.native.build import KernelError, Library, build_for_cpu, build_for_cuda

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
NHWC = torch.channels_last
ALIGNMENT_BYTES = 16

CPU_WALKS_PER_TEAM = 8
# A GPU needs enough threads to fill it several times over. Beyond that, longer walks are better, because they spend
# less on their start and on their sums.
GPU_WANTED_THREADS = 2**18
GPU_LONGEST_WALK = 32
GPU_WALKS_PER_TEAM = 32  # At most 32, for the 256 threads of a block in cuda.cu.
GPU_CHANNELS_PER_THREAD = 8


def ceil_div(dividend: int, divisor: int) -> int:
    """Divide and round up."""
    return -(-dividend // divisor)


def on_gpu(x: Tensor) -> bool:
    """Return whether `x` is on a GPU, where each walk has a thread of its own and reading a value back would stall.

    Every choice between the two kinds of device asks this, so that tests can run the GPU's path on a CPU.
    """
    return x.is_cuda


def plane_of(height: int, width: int, is_gpu: bool) -> Plane:
    """Describe a picture as the device walks it: a GPU down its columns, and a CPU along its rows."""
    if is_gpu:
        return Plane(line_length=height, lines=width, step=width, line_step=1)
    return Plane(line_length=width, lines=height, step=1, line_step=width)


def grid_of(batch: int, channels: int, plane: Plane, is_gpu: bool) -> Grid:
    """Divide a tensor into walks. On a CPU a walk is a whole line, and a GPU cuts the lines into pieces."""
    if not is_gpu:
        return Grid(
            batch=batch,
            channels=channels,
            walks=plane.lines,
            walks_per_team=CPU_WALKS_PER_TEAM,
            pixels_per_walk=plane.line_length,
        )
    steps = batch * plane.lines * plane.line_length * ceil_div(channels, GPU_CHANNELS_PER_THREAD)
    wanted_length = max(1, min(GPU_LONGEST_WALK, steps // GPU_WANTED_THREADS))
    walks_per_line = max(1, round(plane.line_length / wanted_length))
    return Grid(
        batch=batch,
        channels=channels,
        walks=plane.lines * walks_per_line,
        walks_per_team=GPU_WALKS_PER_TEAM,
        pixels_per_walk=ceil_div(plane.line_length, walks_per_line),
    )


def empty_nhwc(shape: Sequence[int], device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return an uninitialised tensor [N, C, H, W] in the kernels' memory order."""
    return torch.empty(shape, dtype=dtype, device=device, memory_format=NHWC)


def dense(tensor: Tensor) -> Tensor:
    """Return the tensor as kernels need it: without gaps, aligned, and in NHWC order if it has four dimensions."""
    memory_format = NHWC if tensor.ndim == 4 else torch.contiguous_format
    tensor = tensor.contiguous(memory_format=memory_format)
    if tensor.data_ptr() % ALIGNMENT_BYTES != 0:
        tensor = tensor.clone(memory_format=memory_format)
    return tensor


def checked(tensor: Tensor, device: torch.device, dtype: torch.dtype, *shapes: Sequence[int]) -> Tensor:
    """Return `dense(tensor)`, provided that it has one of `shapes`. Kernels trust their pointers, so this must not."""
    if tensor.shape not in shapes or tensor.dtype != dtype or tensor.device != device:
        got = f"{tensor.dtype} {tuple(tensor.shape)} on {tensor.device}"
        raise ValueError(f"Expected {dtype} {tuple(shapes[0])} on {device}, got {got}.")
    return dense(tensor)


def launch(
    name: str, arguments: ctypes.Structure, tensors: dict[str, Tensor], device: torch.device, dtype: torch.dtype
) -> None:
    """Call the entry point `name` of the library for `device` and `dtype`.

    Each of `tensors` goes into the field of `arguments` that has its name. The other pointers stay null.
    """
    for field, tensor in tensors.items():
        setattr(arguments, field, tensor.data_ptr())
    entry = entry_point(library_for(device, dtype).path, name)
    if device.type == "cuda":
        with torch.cuda.device(device):
            target = Target(device=device.index, stream=torch.cuda.current_stream().cuda_stream)
            error = entry(ctypes.byref(arguments), target)
    else:
        error = entry(ctypes.byref(arguments), _cpu_target(torch.get_num_threads()))
    if error:
        raise KernelError(f"{name}: {error.decode()}")


@cache
def library_for(device: torch.device, dtype: torch.dtype) -> Library:
    """Return the kernels for a device and number format, which are built if the cache lacks them."""
    if device.type == "cpu":
        return build_for_cpu(dtype)
    major, minor = torch.cuda.get_device_capability(device)
    return build_for_cuda(dtype, [10 * major + minor])


@cache
def entry_point(path: Path, name: str) -> Callable[[object, Target], bytes | None]:
    """Load one of the functions in csrc/entries.h."""
    entry = getattr(ctypes.CDLL(str(path)), name)
    entry.argtypes = (ctypes.c_void_p, ctypes.POINTER(Target))
    entry.restype = ctypes.c_char_p
    return entry


@cache
def _cpu_target(threads: int) -> Target:
    # This function is part of PyTorch's stable C interface, since version 2.10.
    parallel_for = ctypes.CDLL(torch._C.__file__).torch_parallel_for
    return Target(parallel_for=ctypes.cast(parallel_for, ctypes.c_void_p), threads=threads)
