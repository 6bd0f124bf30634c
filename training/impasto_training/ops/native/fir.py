"""The resampling kernel of csrc/kernels/fir.h."""

from collections.abc import Sequence
from functools import lru_cache

from torch import Tensor

from impasto_training.ops.filters import FirAxis, FirPass, binomial_blur
from impasto_training.ops.native import arguments, launch, layer
from impasto_training.ops.native.arguments import MAX_TAPS, FirArguments


def fir(
    x: Tensor, taps: Sequence[float], vertical: Sequence[int], horizontal: Sequence[int], addend: Tensor | None
) -> Tensor:
    """Compute `reference.fir`. Each axis is a `FirAxis`, which PyTorch's dispatcher hands on as a plain list."""
    fir_pass = FirPass(tuple(taps), FirAxis(*vertical), FirAxis(*horizontal))
    pad = fir_pass.vertical.pad_before
    if addend is None and fir_pass == binomial_blur(pad):
        return layer.blur(x, pad)

    template, output_shape = _plan(fir_pass, x.shape, launch.on_gpu(x))
    y = launch.empty_nhwc(output_shape, x.device, x.dtype)
    tensors = {"x": launch.dense(x), "y": y}
    if addend is not None:
        tensors["addend"] = launch.checked(addend, x.device, x.dtype, output_shape)
    launch.launch("fir", FirArguments.from_buffer_copy(template), tensors, x.device, x.dtype)
    return y


def output_shape_of(shape: Sequence[int], vertical: FirAxis, horizontal: FirAxis) -> tuple[int, int, int, int]:
    """Return the shape that resampling gives a tensor [N, C, H, W]."""
    batch, channels, height, width = shape
    return batch, channels, vertical.output_size(height), horizontal.output_size(width)


@lru_cache(maxsize=1024)
def _plan(fir_pass: FirPass, shape: tuple[int, ...], is_gpu: bool) -> tuple[FirArguments, tuple[int, ...]]:
    """Return the kernel's arguments without their pointers, and the output's shape."""
    taps, vertical, horizontal = fir_pass
    if not 1 <= len(taps) <= MAX_TAPS or len(taps) != vertical.taps * horizontal.taps:
        raise ValueError(f"A filter has from 1 to {MAX_TAPS} taps, and as many as its axes say.")
    if any(min(axis.taps, axis.up, axis.down) < 1 for axis in (vertical, horizontal)):
        raise ValueError("A filter's lengths and rates are positive.")

    output_shape = output_shape_of(shape, vertical, horizontal)
    batch, channels, height, width = output_shape
    plane = launch.plane_of(height, width, is_gpu)
    vertical_argument = _axis_argument(vertical, tap_step=horizontal.taps)
    horizontal_argument = _axis_argument(horizontal, tap_step=1)
    template = FirArguments(
        grid=launch.grid_of(batch, channels, plane, is_gpu),
        plane=plane,
        source=launch.plane_of(shape[2], shape[3], is_gpu),
        along=vertical_argument if is_gpu else horizontal_argument,
        across=horizontal_argument if is_gpu else vertical_argument,
        taps=taps,
    )
    return template, output_shape


def _axis_argument(axis: FirAxis, tap_step: int) -> arguments.FirAxis:
    return arguments.FirAxis(taps=axis.taps, up=axis.up, down=axis.down, pad=axis.pad_before, tap_step=tap_step)
