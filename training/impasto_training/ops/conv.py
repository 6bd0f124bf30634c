"""Convolution whose second derivatives are ordinary convolutions too.

PyTorch's own double backward exchanges batch and channels and convolves with image-sized kernels,
which is many times slower. Convolution is bilinear, so three operations are closed under
differentiation: the convolution, its transpose, and the weight's gradient.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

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


@dataclass(frozen=True)
class Geometry:
    stride: int
    padding: int
    transposed: bool

    def arguments(self) -> tuple[Any, ...]:
        return [self.stride] * 2, [self.padding] * 2, [1, 1], self.transposed, [0, 0], 1


def conv2d(x: Tensor, weight: Tensor, stride: int = 1, padding: int = 0, transposed: bool = False) -> Tensor:
    """As torch's conv2d or conv_transpose2d, without a bias."""
    geometry = Geometry(stride, padding, transposed)
    if not torch.is_grad_enabled():
        return torch.convolution(x, weight, None, *geometry.arguments())
    return _Convolve.apply(x, weight, geometry)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = geometry
        return torch.convolution(x, weight, None, *geometry.arguments())

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        wanted = (ctx.needs_input_grad[0], ctx.needs_input_grad[1] and not _weights_are_constant)
        return *_Gradients.apply(grads[0], *ctx.saved_tensors, ctx.geometry, wanted), None


class _Gradients(torch.autograd.Function):
    """From dy: dx, which depends on the weight, and dweight, which depends on x."""

    @staticmethod
    def forward(
        ctx: Any, dy: Tensor, x: Tensor, weight: Tensor, geometry: Geometry, wanted: tuple[bool, bool]
    ) -> tuple[Tensor | None, Tensor | None]:
        ctx.save_for_backward(dy, x, weight)
        ctx.geometry = geometry
        ctx.set_materialize_grads(False)
        backward = torch.ops.aten.convolution_backward.default
        dx, dweight, _ = backward(dy, x, weight, None, *geometry.arguments(), [*wanted, False])
        return dx if wanted[0] else None, dweight if wanted[1] else None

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
