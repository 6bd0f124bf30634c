"""Convolution whose second derivatives are ordinary convolutions too.

PyTorch's own double backward exchanges batch and channels and convolves with kernels as large as the picture, which is
many times slower. Convolution is bilinear, so three operations are closed under differentiation: the convolution, its
transpose, and the weight's gradient.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from impasto_training.ops.native import winograd

_weights_are_constant = False


@contextmanager
def constant_weights() -> Iterator[None]:
    """Skip the gradients of weights in the backward passes of this block.

    R1 and path length first ask only for an input's gradient, but autograd does not tell a custom function so.
    """
    global _weights_are_constant
    _weights_are_constant = True
    try:
        yield
    finally:
        _weights_are_constant = False


def weights_are_constant() -> bool:
    """Return whether a `constant_weights` block is running."""
    return _weights_are_constant


@dataclass(frozen=True)
class Convolution:
    """One kind of convolution, with its forward and backward pass. Neither is recorded by autograd."""

    stride: int = 1
    padding: int = 0
    transposed: bool = False
    uses_winograd: bool = False  # Whether our CPU kernel computes it, in place of PyTorch's.

    def forward(self, x: Tensor, weight: Tensor) -> Tensor:
        """Convolve x [N, C, H, W] with the weight."""
        if not self.uses_winograd:
            return torch.convolution(x, weight, None, **self._options())
        y, _ = winograd.convolve(x, weight.permute(2, 3, 1, 0), partner=None, wants_y=True)
        assert y is not None
        return y

    def backward(
        self, dy: Tensor, x: Tensor, weight: Tensor, wants_dx: bool, wants_dweight: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """Return the gradients of x and of the weight. One that is not wanted is None."""
        if not self.uses_winograd:
            dx, dweight, _ = torch.ops.aten.convolution_backward(
                dy, x, weight, None, **self._options(), output_mask=[wants_dx, wants_dweight, False]
            )
            return dx if wants_dx else None, dweight if wants_dweight else None

        # dx is dy convolved with the flipped weight, whose inputs and outputs change places. The gradient of that
        # flipped weight, with x as the partner, is the flipped dweight.
        taps = weight.permute(2, 3, 0, 1)
        if wants_dx:
            taps = taps.flip(0, 1)
        dx, dtaps = winograd.convolve(dy, taps, partner=x if wants_dweight else None, wants_y=wants_dx)
        return dx, None if dtaps is None else dtaps.permute(2, 3, 0, 1).flip(2, 3)

    def _options(self) -> dict[str, Any]:
        return {
            "stride": (self.stride, self.stride),
            "padding": (self.padding, self.padding),
            "dilation": (1, 1),
            "transposed": self.transposed,
            "output_padding": (0, 0),
            "groups": 1,
        }


def suits_winograd(input_shape: tuple[int, ...], weight: Tensor) -> bool:
    """Return whether, on a CPU, Winograd's method can do a convolution of stride one, and is the faster way."""
    batch, inputs, height, width = input_shape
    outputs = weight.shape[0]
    if weight.shape[2:] != (3, 3) or not winograd.supports(height, width, inputs, outputs):
        return False
    tiles = batch * height * width // winograd.TILE_SIDE**2
    return tiles >= _fewest_winograd_tiles(weight.dtype)


@cache
def _fewest_winograd_tiles(dtype: torch.dtype) -> float:
    """Return the number of tiles from which Winograd's method repays transforming the weight.

    It computes in float32, so it needs more work to beat native bfloat16, and it cannot beat Intel's AMX.
    """
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return math.inf
    if dtype != torch.bfloat16 or not torch.cpu._is_avx512_bf16_supported():
        return 48
    return math.inf if torch.cpu._is_amx_tile_supported() else 192


def convolve(x: Tensor, weight: Tensor, convolution: Convolution) -> Tensor:
    """Convolve x with the weight, with gradients of every order."""
    if torch.is_grad_enabled():
        return _Convolve.apply(x, weight, convolution)
    return convolution.forward(x, weight)


class _Convolve(torch.autograd.Function):
    """A convolution's forward pass, for autograd."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, convolution: Convolution) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.convolution = convolution
        return convolution.forward(x, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        (dy,) = gradients
        x, weight = ctx.saved_tensors
        wants_dx, wants_dweight, _ = ctx.needs_input_grad
        wants_dweight = wants_dweight and not _weights_are_constant
        dx, dweight = _ConvolveBackward.apply(dy, x, weight, ctx.convolution, wants_dx, wants_dweight)
        return dx, dweight, None


class _ConvolveBackward(torch.autograd.Function):
    """A convolution's backward pass, for autograd. dx depends on dy and the weight, and dweight on dy and x."""

    @staticmethod
    def forward(
        ctx: Any, dy: Tensor, x: Tensor, weight: Tensor, convolution: Convolution, wants_dx: bool, wants_dweight: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        ctx.save_for_backward(dy, x, weight)
        ctx.convolution = convolution
        ctx.set_materialize_grads(False)
        return convolution.backward(dy, x, weight, wants_dx, wants_dweight)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        dy, x, weight = ctx.saved_tensors
        # The gradient of an operand's gradient has the operand's shape, and is called its tangent.
        x_tangent, weight_tangent = gradients
        ddy = dx = dweight = None
        if x_tangent is not None:
            ddy = _Convolve.apply(x_tangent, weight, ctx.convolution)
            _, dweight = _ConvolveBackward.apply(dy, x_tangent, weight, ctx.convolution, False, True)
        if weight_tangent is not None:
            term = _Convolve.apply(x, weight_tangent, ctx.convolution)
            ddy = term if ddy is None else ddy + term
            dx, _ = _ConvolveBackward.apply(dy, x, weight_tangent, ctx.convolution, True, False)
        return ddy, dx, dweight, None, None, None
