"""Convolution whose second derivatives are ordinary convolutions too.

PyTorch's own double backward exchanges batch and channels and convolves with image-sized kernels,
which is many times slower. Convolution is bilinear, so three operations are closed under
differentiation: the convolution, its transpose, and the weight's gradient.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from impasto_training.ops import native

Gradients = tuple[Tensor | None, Tensor | None]
_weights_are_constant = False


@contextmanager
def constant_weights() -> Iterator[None]:
    """Skip weight gradients in a backward pass that only asks for an input's, which autograd cannot tell us."""
    global _weights_are_constant
    _weights_are_constant = True
    try:
        yield
    finally:
        _weights_are_constant = False


def weights_are_constant() -> bool:
    return _weights_are_constant


@dataclass(frozen=True)
class Geometry:
    """`is_winograd` takes the CPU kernel in place of PyTorch's."""

    stride: int
    padding: int
    transposed: bool
    is_winograd: bool

    def forward(self, x: Tensor, weight: Tensor) -> Any:
        if self.is_winograd:
            return native.convolve(x, weight.permute(2, 3, 1, 0), None, True)[0]
        return torch.convolution(x, weight, None, *self._arguments())

    def backward(self, dy: Tensor, x: Tensor, weight: Tensor, wanted: tuple[bool, bool]) -> Gradients:
        if self.is_winograd:
            taps = weight.permute(2, 3, 0, 1)
            dx, dtaps = native.convolve(dy, taps.flip(0, 1) if wanted[0] else taps, x if wanted[1] else None, wanted[0])
            return dx, None if dtaps is None else dtaps.permute(2, 3, 0, 1).flip(2, 3)
        dx, dweight, _ = torch.ops.aten.convolution_backward(dy, x, weight, None, *self._arguments(), [*wanted, False])
        return dx if wanted[0] else None, dweight if wanted[1] else None

    def _arguments(self) -> tuple[Any, ...]:
        return [self.stride] * 2, [self.padding] * 2, [1, 1], self.transposed, [0, 0], 1


@cache
def _least_tiles(dtype: torch.dtype) -> float:
    """From how many 4 x 4 tiles on Winograd's method repays transforming the weight. It cannot beat Intel's AMX."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return math.inf
    if dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported():
        return math.inf if torch.cpu._is_amx_tile_supported() else 192
    return 48


def suits_winograd(x: Tensor, weight: Tensor) -> bool:
    (n, inputs, height, width), (outputs, _, *taps) = x.shape, weight.shape
    fits = taps == [3, 3] and not (inputs % 16 or outputs % 16 or height % 4 or width % 4)
    return fits and n * height * width >= 16 * _least_tiles(x.dtype)


def convolve(x: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
    return _Convolve.apply(x, weight, geometry) if torch.is_grad_enabled() else geometry.forward(x, weight)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = geometry
        return geometry.forward(x, weight)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        wanted = (ctx.needs_input_grad[0], ctx.needs_input_grad[1] and not _weights_are_constant)
        return *_Gradients.apply(grads[0], *ctx.saved_tensors, ctx.geometry, wanted), None


class _Gradients(torch.autograd.Function):
    """From dy: dx, which depends on the weight, and dweight, which depends on x."""

    @staticmethod
    def forward(
        ctx: Any, dy: Tensor, x: Tensor, weight: Tensor, geometry: Geometry, wanted: tuple[bool, bool]
    ) -> Gradients:
        ctx.save_for_backward(dy, x, weight)
        ctx.geometry = geometry
        ctx.set_materialize_grads(False)
        return geometry.backward(dy, x, weight, wanted)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        dy, x, weight = ctx.saved_tensors
        of_dx, of_dweight = grads
        ddy = dx = dweight = None
        if of_dx is not None:
            ddy = _Convolve.apply(of_dx, weight, ctx.geometry)
            _, dweight = _Gradients.apply(dy, of_dx, weight, ctx.geometry, (False, True))
        if of_dweight is not None:
            term = _Convolve.apply(x, of_dweight, ctx.geometry)
            ddy = term if ddy is None else ddy + term
            dx, _ = _Gradients.apply(dy, x, of_dweight, ctx.geometry, (True, False))
        return ddy, dx, dweight, None, None
