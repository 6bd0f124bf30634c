"""The compiled kernels as functions of tensors, without gradients. Each `struct` format mirrors one in csrc/."""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from impasto_training.ops import launch
from impasto_training.ops.launch import GRID, NHWC, dense, operand, pointers
from impasto_training.ops.layer_spec import (
    BINOMIAL,
    BLUR_FIRST,
    BLUR_LAST,
    FROM_RGB,
    STYLED,
    TO_RGB,
    LayerOperands,
    LayerSpec,
)

MAX_TAPS, TABLE_MARGIN = 64, 16
LAYER = struct.Struct(f"{GRID}10i4f2q15P")
FIR = struct.Struct(f"{GRID}18i{MAX_TAPS}f3P")
WARP = struct.Struct(f"{GRID}2i16f4P")
WINOGRAD = struct.Struct("q4i5P")
FLOAT = torch.float32
Shape = tuple[int, int, int, int]


def _image(shape: Sequence[int], device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=device, memory_format=NHWC)


def _shapes(x: Tensor, matrix: Tensor | None, form: LayerSpec) -> tuple[Shape, Shape]:
    """Of the activation and of the output."""
    n, c, h, w = x.shape
    if form.features & (FROM_RGB | TO_RGB) and matrix is None:
        raise ValueError("Colours need a matrix.")
    if form.features & FROM_RGB and matrix is not None:
        c = matrix.shape[2]
    growth = 2 * form.pad - 3 if form.features & (BLUR_FIRST | BLUR_LAST) else 0
    output = (n, c, h + growth, w + growth)
    return (n, c, h, w) if form.features & BLUR_LAST else output, output


def _checked(
    o: LayerOperands, form: LayerSpec, shape: Shape, dtype: torch.dtype
) -> tuple[list[int], list[Tensor | None]]:
    """The batch strides of noise and matrix, and all operands but x."""
    (n, c, h, w), device = shape, o.x.device
    if form.features & FROM_RGB and (o.x.shape[1], o.x.dtype) != (3, FLOAT):
        raise ValueError("A picture has three channels of float32.")
    shared = [(o.noise, h * w), (o.matrix, 3 * c)]
    return [0 if tensor is None or tensor.shape[0] == 1 else stride for tensor, stride in shared], [
        operand(o.bias, device, FLOAT, (c,)),
        operand(o.scale, device, FLOAT, (n, c)),
        operand(o.noise, device, FLOAT, (n, 1, h, w), (1, 1, h, w)),
        operand(o.strength, device, FLOAT, ()),
        operand(o.next_scale, device, FLOAT, (n, c)),
        operand(o.residual, device, dtype, shape),
        operand(o.matrix, device, FLOAT, (n, 3, c), (1, 3, c)),
    ]


def _totals(x: Tensor, shape: Shape) -> Tensor:
    """[shares, N, H, W, 3], for `Totals` of csrc/grid.h."""
    n, c, h, w = shape
    return x.new_zeros((c // math.gcd(c, 64) if launch.on_gpu(x) else 1, n, h, w, 3), dtype=FLOAT)


def _picture(totals: Tensor | None) -> Tensor | None:
    return None if totals is None else (totals[0] if len(totals) == 1 else totals.sum(0)).permute(0, 3, 1, 2)


def _launch_layer(
    name: str,
    o: LayerOperands,
    form: LayerSpec,
    walked: Shape,
    source: Sequence[int],
    kinds: int,
    *tensors: Tensor | None,
) -> Tensor | None:
    """`tensors` are those of LayerArguments from y on. Returns the kernel's sums [N, kinds, C], if any are wanted."""
    x, dtype, (n, c, h, w) = dense(o.x), form.dtype or o.x.dtype, walked
    strides, others = _checked(o, form, _shapes(x, o.matrix, form)[0], dtype)
    plane = launch.plane(x, h, w)
    grid = launch.grid(x, c, *plane[:2])
    sums = x.new_empty((n, -(-grid[1] // grid[2]), kinds, c), dtype=FLOAT) if kinds else None
    pad = 3 - form.pad if form.features & BLUR_LAST and name == "layer_backward" else form.pad
    sizes = (*grid, *pointers(sums), *plane, *launch.plane(x, *source[2:]), form.features, pad)
    every = pointers(x, *others, *tensors, *[None] * (7 - len(tensors)))
    launch.launch(name, LAYER.pack(*sizes, *form[1:5], *strides, *every), x.device, dtype)
    return sums if sums is None else sums[:, 0] if sums.shape[1] == 1 else sums.sum(1)


def _kinds(form: LayerSpec) -> int:
    return 1 + 3 * bool(form.features & STYLED) + 3 * bool(form.features & (TO_RGB | FROM_RGB))


def layer(o: LayerOperands, form: LayerSpec) -> tuple[Tensor | None, Tensor | None]:
    """y and rgb. With TO_RGB and no next scale, y is left out."""
    _, output = _shapes(o.x, o.matrix, form)
    is_last = form.features & TO_RGB and o.next_scale is None
    y = None if is_last else _image(output, o.x.device, form.dtype or o.x.dtype)
    rgb = _totals(o.x, output) if form.features & TO_RGB else None
    _launch_layer("layer", o, form, output, o.x.shape, 0, y, rgb)
    return y, _picture(rgb)


def _from_above(o: LayerOperands, form: LayerSpec, dy: Tensor | None, drgb: Tensor | None) -> list[Tensor | None]:
    if (drgb if form.features & TO_RGB else dy) is None:
        raise ValueError("The output's gradient is missing.")
    (n, _, h, w), output = _shapes(o.x, o.matrix, form)
    return [operand(dy, o.x.device, form.dtype or o.x.dtype, output), operand(drgb, o.x.device, FLOAT, (n, 3, h, w))]


def layer_backward(
    o: LayerOperands,
    form: LayerSpec,
    dy: Tensor | None,
    drgb: Tensor | None = None,
    y: Tensor | None = None,
    wants_dx: bool = True,
    wants_sums: bool = True,
) -> tuple[Tensor | None, Tensor | None]:
    """dx, and the sums [N, kinds, C] that csrc/layer.h lists. A given activation `y` is not computed again."""
    dtype, device, features = form.dtype or o.x.dtype, o.x.device, form.features
    active, output = _shapes(o.x, o.matrix, form)
    dx = None if features & FROM_RGB else _image(active, device, dtype)
    rgb = _totals(o.x, active) if features & FROM_RGB and wants_dx else None
    tensors = operand(y, device, dtype, active), rgb, *_from_above(o, form, dy, drgb), dx
    source = output if features & BLUR_LAST else o.x.shape
    sums = _launch_layer("layer_backward", o, form, active, source, _kinds(form) * wants_sums, *tensors)
    if dx is not None and features & BLUR_FIRST:
        dx = layer(LayerOperands(dx), LayerSpec(BLUR_FIRST, pad=3 - form.pad))[0]
    return _picture(rgb) if dx is None else dx, sums


def layer_tangent(
    o: LayerOperands,
    form: LayerSpec,
    dy: Tensor | None,
    drgb: Tensor | None,
    of_dx: Tensor | None,
    of_sums: Tensor | None,
    wants_ddrgb: bool,
) -> tuple[Tensor | None, Tensor | None, Tensor | None, Tensor | None]:
    """From the gradients of `layer_backward`'s results: those of dy and drgb, and dx and sums for the operands."""
    dtype, device, features = form.dtype or o.x.dtype, o.x.device, form.features
    shape, _ = _shapes(o.x, o.matrix, form)
    ddy, dx = (_image(shape, device, dtype) if each else None for each in (dy is not None, features & STYLED))
    rgb = _totals(o.x, shape) if wants_ddrgb or (features & FROM_RGB and of_sums is not None) else None
    of_dx = operand(torch.zeros_like(o.x) if of_dx is None else of_dx, device, o.x.dtype, o.x.shape)
    of_sums = operand(of_sums, device, FLOAT, (shape[0], _kinds(form), shape[1]))
    tensors = ddy, rgb, *_from_above(o, form, dy, drgb), dx, of_dx, of_sums
    sums = _launch_layer("layer_tangent", o, form, shape, shape, _kinds(form) if features else 0, *tensors)
    return (ddy, None, _picture(rgb), sums) if features & FROM_RGB else (ddy, _picture(rgb), dx, sums)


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
    features = 0 if scale is None and noise is None else STYLED
    y, _ = layer(LayerOperands(x, bias, scale, noise, strength), LayerSpec(features, slope, gain, clamp))
    assert y is not None
    return y


@lru_cache
def _as_stored(clamp: float, dtype: torch.dtype) -> float:
    """The backward pass recognises clamped outputs by their stored, rounded value."""
    return clamp if clamp == math.inf else torch.tensor(clamp, dtype=dtype).item()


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
    """The gradients of x, scale, bias and strength. Without x or noise, their partner's means nothing."""
    is_styled = x is not None or scale is not None or noise is not None
    form, dy = LayerSpec(STYLED * is_styled, slope, gain, _as_stored(clamp, dy.dtype)), dense(dy)
    dx, sums = layer_backward(LayerOperands(dy if x is None else x, scale=scale, noise=noise), form, dy, y=y)
    assert dx is not None and sums is not None
    if not is_styled:
        return dx, sums.new_zeros(dy.shape[:2]), sums.sum((0, 1)), sums.new_zeros(())
    return dx, sums[:, 1].clone(memory_format=torch.contiguous_format), sums[:, 0].sum(0), sums[:, 2].sum()


def fir_output(x: Tensor, vertical: Sequence[int], horizontal: Sequence[int]) -> Tensor:
    """The empty result of `fir`; each axis is (taps, up, down, pad before, pad after)."""
    height, width = (
        (size * up + before + after - taps) // down + 1
        for size, (taps, up, down, before, after) in zip(x.shape[2:], (vertical, horizontal), strict=True)
    )
    return _image((*x.shape[:2], height, width), x.device, x.dtype)


def fir(
    x: Tensor, taps: Sequence[float], vertical: Sequence[int], horizontal: Sequence[int], addend: Tensor | None = None
) -> Tensor:
    if not len(taps) == vertical[0] * horizontal[0] <= MAX_TAPS or min(*vertical[:3], *horizontal[:3]) < 1:
        raise ValueError(f"A filter has up to {MAX_TAPS} taps, as many as its axes say, and positive rates.")
    pad = vertical[3]
    if addend is None and (*vertical, *horizontal) == (4, 1, 1, pad, pad) * 2 and tuple(taps) == BINOMIAL:
        blurred, _ = layer(LayerOperands(x), LayerSpec(BLUR_FIRST, pad=pad))
        assert blurred is not None
        return blurred
    x, y = dense(x), fir_output(x, vertical, horizontal)
    addend, plane = operand(addend, x.device, x.dtype, y.shape), launch.plane(x, *y.shape[2:])
    rows, columns = (*vertical[:4], horizontal[0]), (*horizontal[:4], 1)
    axes = (*rows, *columns) if launch.on_gpu(x) else (*columns, *rows)
    sizes = (*launch.grid(x, x.shape[1], *plane[:2]), 0, *plane, *launch.plane(x, *x.shape[2:]), *axes)
    arguments = FIR.pack(*sizes, *taps, *[0] * (MAX_TAPS - len(taps)), *pointers(x, addend, y))
    launch.launch("fir", arguments, x.device, x.dtype)
    return y


@lru_cache
def _table(taps: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor([0.0] * TABLE_MARGIN + [*taps] + [0.0] * TABLE_MARGIN, dtype=FLOAT, device=device)


def warp(x: Tensor, inverse: Tensor, taps: Sequence[float], size: int, samples: int, adjoint: bool) -> Tensor:
    """From [N, 4, size, size] to [N, 4, samples, samples], or back; see csrc/warp.h."""
    n, (before, after) = len(inverse), (samples, size) if adjoint else (size, samples)
    inputs = operand(inverse, x.device, FLOAT, (n, 3, 3)), operand(x, x.device, FLOAT, (n, 4, before, before))
    y, table = _image((n, 4, after, after), x.device, FLOAT), (0.0, *taps, 0.0, 0.0, 0.0)
    grid = (n, -(-after // 8) * 4 * -(-after // 2), 128, 4, 1, 0) if launch.on_gpu(x) else (n, 1, 1, 4, 1, 0)
    arguments = WARP.pack(*grid, size, samples, *table, *pointers(_table(table, x.device), *inputs, y))
    launch.launch("warp_adjoint" if adjoint else "warp", arguments, x.device, FLOAT)
    return y


def convolve(x: Tensor, taps: Tensor, partner: Tensor | None, wants_y: bool) -> tuple[Tensor | None, Tensor | None]:
    """On a CPU, x convolved with taps [3, 3, inputs, outputs], and the taps' gradient of sum(y * partner)."""
    (n, inputs, h, w), outputs = x.shape, taps.shape[3]
    if (
        not x.is_cpu
        or taps.shape[:3] != (3, 3, inputs)
        or taps.dtype != x.dtype
        or inputs % 16
        or outputs % 16
        or h % 4
        or w % 4
    ):
        raise ValueError("This convolution needs sides that are multiples of 4, and channels that are multiples of 16.")
    x, taps, partner = (
        dense(x),
        taps.contiguous() if wants_y else taps,
        operand(partner, x.device, x.dtype, (n, outputs, h, w)),
    )
    y = _image((n, outputs, h, w), x.device, x.dtype) if wants_y else None
    dtaps = None if partner is None else taps.new_empty(taps.shape)
    launch.launch(
        "convolve", WINOGRAD.pack(n, h, w, inputs, outputs, *pointers(x, taps, partner, y, dtaps)), x.device, x.dtype
    )
    return y, dtaps
