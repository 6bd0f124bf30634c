"""The two basic kernels as PyTorch operators, `torch.ops.impasto.*`, with shapes and gradients of every order.

`bias_act` and `fir` here take the same arguments as their references. Each gradient is written with these operators
themselves, so it can be differentiated again.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from impasto_training.ops.filters import FirAxis
from impasto_training.ops.native import bias_act as native_bias_act
from impasto_training.ops.native import fir as native_fir
from impasto_training.ops.native import launch

Gradients = tuple[Tensor | None, ...]


class _Activation(NamedTuple):
    """The constants of clamp(gain * leaky_relu(...))."""

    slope: float
    gain: float
    clamp: float


_IDENTITY = _Activation(slope=1.0, gain=1.0, clamp=math.inf)


def is_traced(x: Tensor) -> bool:
    """Return whether a compiler, an exporter or a dispatch mode is watching, and so needs registered operators."""
    return torch.compiler.is_compiling() or type(x) is not Tensor or is_in_torch_dispatch_mode()


def bias_act(
    x: Tensor,
    scale: Tensor | None = None,
    noise: Tensor | None = None,
    strength: Tensor | None = None,
    bias: Tensor | None = None,
    slope: float = 1.0,
    gain: float = 1.0,
    clamp: float = math.inf,
) -> Tensor:
    """Compute `reference.bias_act` with the kernel."""
    return _call_bias_act(x, scale, noise, strength, bias, slope, gain, clamp)


def fir(
    x: Tensor, taps: Sequence[float], vertical: FirAxis, horizontal: FirAxis, addend: Tensor | None = None
) -> Tensor:
    """Compute `reference.fir` with the kernel."""
    return _call_fir(x, taps, vertical, horizontal, addend)


def fork(x: Tensor, taps: Sequence[float], vertical: FirAxis, horizontal: FirAxis) -> tuple[Tensor, Tensor]:
    """Return x and `fir` of it. The backward pass adds their two gradients within the filter's own pass."""
    return _Fork.apply(x, taps, vertical, horizontal)


class _BiasAct(torch.autograd.Function):
    """The gradient of `bias_act`."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        y = native_bias_act.bias_act(*inputs)
        _BiasAct.save_context(ctx, inputs, y)
        return y

    @staticmethod
    def save_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, scale, noise, strength, _bias, slope, gain, clamp = inputs
        ctx.activation = _Activation(slope, gain, clamp)
        # y only tells the activation's slope, and x only serves the gradient of scale.
        is_linear = slope == 1 and clamp == math.inf
        saved_y = None if is_linear else output
        saved_x = None if scale is None else x
        ctx.save_for_backward(saved_y, saved_x, scale, noise, strength)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Gradients:
        (dy,) = gradients
        y, x, scale, noise, strength = ctx.saved_tensors
        if y is not None:
            y = y.detach()  # The slope is constant around y, so nothing flows into it.
        dx, dscale, dbias, dstrength = _call_bias_act_backward(dy, y, x, scale, noise, *ctx.activation)

        _, _, wants_dnoise, *_ = ctx.needs_input_grad
        dnoise = strength * _summed_like_noise(dy, y, noise, ctx.activation) if wants_dnoise else None
        if noise is None:
            dstrength = None
        return _only_wanted(ctx, dx, dscale, dnoise, dstrength, dbias)


class _BiasActBackward(torch.autograd.Function):
    """The gradient of `bias_act_backward`.

    Let g be dy times the activation's slope at y. The results of that operator are dx = g * scale, and the sums of
    g * x, g and g * noise. All are linear in g, so both kernels serve again, with their operands exchanged.
    """

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
        _BiasActBackward.save_context(ctx, inputs, None)
        return native_bias_act.bias_act_backward(*inputs)

    @staticmethod
    def save_context(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        dy, y, x, scale, noise, slope, gain, clamp = inputs
        ctx.activation = _Activation(slope, gain, clamp)
        ctx.save_for_backward(dy, y, x, scale, noise)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Gradients:
        dy, y, x, scale, noise = ctx.saved_tensors
        # The gradient of an operand's gradient has the operand's shape, and is called its tangent.
        x_tangent, scale_tangent, bias_tangent, strength_tangent = gradients
        if x_tangent is None:
            x_tangent = torch.zeros_like(dy)
        if x is None:
            scale_tangent = None
        if strength_tangent is None:
            noise = None

        # dg = x_tangent * scale + strength_tangent * noise + bias_tangent + x * scale_tangent
        dg = x_tangent
        if scale is not None or noise is not None or bias_tangent is not None:
            dg = bias_act(x_tangent, scale=scale, noise=noise, strength=strength_tangent, bias=bias_tangent)
        if scale_tangent is not None:
            dg = dg + bias_act(x, scale=scale_tangent)
        ddy = _times_slope(dg, y, ctx.activation)

        # dx = g * scale_tangent, and dscale is the sum of g * x_tangent.
        dx = dscale = dnoise = None
        if scale is not None or scale_tangent is not None:
            dx, dscale, _, _ = _call_bias_act_backward(dy, y, x_tangent, scale_tangent, None, *ctx.activation)
        if scale_tangent is None:
            dx = None

        _, _, _, _, wants_dnoise, *_ = ctx.needs_input_grad
        if noise is not None and wants_dnoise:
            dnoise = strength_tangent * _summed_like_noise(dy, y, noise, ctx.activation)
        return _only_wanted(ctx, ddy, None, dx, dscale, dnoise)


def _times_slope(values: Tensor, y: Tensor | None, activation: _Activation) -> Tensor:
    """Multiply `values` by the slope that the activation had where it gave `y`."""
    if activation == _IDENTITY:
        return values
    product, *_ = _call_bias_act_backward(values, y, None, None, None, *activation)
    return product


def _summed_like_noise(dy: Tensor, y: Tensor | None, noise: Tensor, activation: _Activation) -> Tensor:
    """Return the gradient of the term `strength * noise`."""
    return _times_slope(dy, y, activation).float().sum_to_size(noise.shape)


def _only_wanted(ctx: Any, *gradients: Tensor | None) -> Gradients:
    """Return one gradient for each input, None unless it is needed. The constants that come last may be left out."""
    return tuple(gradients[index] if is_wanted else None for index, is_wanted in enumerate(ctx.needs_input_grad))


class _Fir(torch.autograd.Function):
    """The gradient of `fir`, which is another `fir`."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        _Fir.save_context(ctx, inputs, None)
        return native_fir.fir(*inputs)

    @staticmethod
    def save_context(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        x, ctx.taps, ctx.vertical, ctx.horizontal, _addend = inputs
        ctx.input_size = x.shape[2:]

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Gradients:
        (dy,) = gradients
        dx = _adjoint_fir(ctx, dy, addend=None)
        return _only_wanted(ctx, dx, None, None, None, dy)


class _Fork(torch.autograd.Function):
    """The gradient of `fork`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *fir_pass: Any) -> tuple[Tensor, Tensor]:
        return x.view_as(x), _Fir.forward(ctx, x, *fir_pass, None)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Gradients:
        direct_gradient, resampled_gradient = gradients
        return _adjoint_fir(ctx, resampled_gradient, addend=direct_gradient), None, None, None


def _adjoint_fir(ctx: Any, dy: Tensor, addend: Tensor | None) -> Tensor:
    height, width = ctx.input_size
    vertical = FirAxis(*ctx.vertical).adjoint(height)
    horizontal = FirAxis(*ctx.horizontal).adjoint(width)
    return fir(dy, ctx.taps[::-1], vertical, horizontal, addend)


def _empty_bias_act_result(x: Tensor, *_: object) -> Tensor:
    return torch.empty_like(x, memory_format=launch.NHWC)


def _empty_bias_act_gradients(dy: Tensor, *_: object) -> tuple[Tensor, ...]:
    batch, channels = dy.shape[:2]
    dx = torch.empty_like(dy, memory_format=launch.NHWC)
    dscale = dy.new_empty((batch, channels), dtype=torch.float32)
    dbias = dy.new_empty((channels,), dtype=torch.float32)
    dstrength = dy.new_empty((), dtype=torch.float32)
    return dx, dscale, dbias, dstrength


def _empty_fir_result(
    x: Tensor, taps: Sequence[float], vertical: Sequence[int], horizontal: Sequence[int], addend: Tensor | None
) -> Tensor:
    shape = native_fir.output_shape_of(x.shape, FirAxis(*vertical), FirAxis(*horizontal))
    return launch.empty_nhwc(shape, x.device, x.dtype)


def _register(kernel: Callable[..., Any], empty_result: Callable[..., Any], gradient: Any) -> Callable[..., Any]:
    """Register a kernel under its own name, and return a function that calls it in the cheapest way that will do.

    PyTorch's dispatch of a registered operator takes 30 microseconds, so only tracers go through it.
    """
    name = f"impasto::{kernel.__name__}"
    operator = torch.library.custom_op(name, kernel, mutates_args=(), device_types=("cpu", "cuda"))
    operator.register_fake(empty_result)
    operator.register_autograd(gradient.backward, setup_context=gradient.save_context)

    def call(x: Tensor, *others: Any) -> Any:
        if is_traced(x):
            return operator(x, *others)
        if torch.is_grad_enabled():
            return gradient.apply(x, *others)
        return kernel(x, *others)

    return call


_call_bias_act = _register(native_bias_act.bias_act, _empty_bias_act_result, _BiasAct)
_call_bias_act_backward = _register(native_bias_act.bias_act_backward, _empty_bias_act_gradients, _BiasActBackward)
_call_fir = _register(native_fir.fir, _empty_fir_result, _Fir)
