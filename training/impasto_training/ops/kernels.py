"""The kernels as PyTorch operators, `torch.ops.impasto.*`, with shapes and gradients of every order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from impasto_training.ops import native

Gradients = tuple[Tensor | None, ...]
LINEAR = (1.0, 1.0, math.inf)


class BiasAct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        output = native.bias_act(*inputs)
        BiasAct.remember(ctx, inputs, output)
        return output

    @staticmethod
    def remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, scale, noise, strength, _, slope, gain, clamp = inputs
        ctx.activation = (slope, gain, clamp)
        is_linear = slope == 1 and clamp == math.inf
        ctx.save_for_backward(None if is_linear else output, None if scale is None else x, scale, noise, strength)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Gradients:
        y, x, scale, noise, strength = ctx.saved_tensors
        # The slope is constant around y, so nothing flows into y.
        y = None if y is None else y.detach()
        dx, dscale, dbias, dstrength = bias_act_backward(grads[0], y, x, scale, noise, *ctx.activation)
        dnoise = strength * _per_pixel(grads[0], y, noise, ctx.activation) if ctx.needs_input_grad[2] else None
        return _wanted(ctx, dx, dscale, dnoise, None if noise is None else dstrength, dbias)


class BiasActBackward(torch.autograd.Function):
    """With g = dy times the slope at y, the outputs are g * scale and the sums of g * x, g and g * noise."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
        BiasActBackward.remember(ctx, inputs, None)
        return native.bias_act_backward(*inputs)

    @staticmethod
    def remember(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        ctx.save_for_backward(*inputs[:5])
        ctx.activation = inputs[5:]
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Gradients:
        """Every output is linear in g, so both kernels serve again with their operands exchanged."""
        dy, y, x, scale, noise = ctx.saved_tensors
        of_dx, of_scale, of_bias, of_strength = grads
        of_dx = torch.zeros_like(dy) if of_dx is None else of_dx
        of_scale = None if x is None else of_scale
        used_noise = None if of_strength is None else noise
        of_g = of_dx
        if scale is not None or used_noise is not None or of_bias is not None:
            of_g = bias_act(of_dx, scale, used_noise, of_strength, of_bias, *LINEAR)
        if of_scale is not None:
            of_g = of_g + bias_act(x, of_scale, None, None, None, *LINEAR)
        ddy = _times_slope(of_g, y, ctx.activation)
        dx = dscale = dnoise = None
        if scale is not None or of_scale is not None:
            dx, dscale, _, _ = bias_act_backward(dy, y, of_dx, of_scale, None, *ctx.activation)
        if used_noise is not None and ctx.needs_input_grad[4]:
            dnoise = of_strength * _per_pixel(dy, y, noise, ctx.activation)
        return _wanted(ctx, ddy, None, None if of_scale is None else dx, dscale, dnoise)


def _times_slope(dy: Tensor, y: Tensor | None, activation: tuple[float, ...]) -> Tensor:
    return dy if activation == LINEAR else bias_act_backward(dy, y, None, None, None, *activation)[0]


def _per_pixel(dy: Tensor, y: Tensor | None, noise: Tensor, activation: tuple[float, ...]) -> Tensor:
    return _times_slope(dy, y, activation).float().sum_to_size(noise.shape)


def _wanted(ctx: Any, *gradients: Tensor | None) -> Gradients:
    return tuple(gradients[i] if wanted else None for i, wanted in enumerate(ctx.needs_input_grad))


class Fir(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        Fir.remember(ctx, inputs, None)
        return native.fir(*inputs)

    @staticmethod
    def remember(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        ctx.filter, ctx.sizes = inputs[1:4], inputs[0].shape[2:]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Gradients:
        return _wanted(ctx, _fir_adjoint(ctx, grads[0], None), None, None, None, grads[0])


class Fork(torch.autograd.Function):
    """x and `fir` of it. Their two gradients are added within the adjoint filter's pass."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        return inputs[0].view_as(inputs[0]), Fir.forward(ctx, *inputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Gradients:
        return _fir_adjoint(ctx, grads[1], grads[0]), None, None, None


def _fir_adjoint(ctx: Any, dy: Tensor, addend: Tensor | None) -> Tensor:
    taps, *axes = ctx.filter
    return fir(dy, taps[::-1], *map(_adjoint, axes, ctx.sizes, dy.shape[2:]), addend)


def _adjoint(axis: Sequence[int], size_in: int, size_out: int) -> tuple[int, ...]:
    """The rates change places, and the padding restores the input's size."""
    taps, up, down, before, _ = axis
    return taps, down, up, taps - 1 - before, size_in * up - size_out * down + before - up + 1


def _like(x: Tensor, *_: object) -> Tensor:
    return torch.empty_like(x, memory_format=torch.channels_last)


def _gradients_like(dy: Tensor, *_: object) -> tuple[Tensor, ...]:
    n, c = dy.shape[:2]
    return _like(dy), *(dy.new_empty(shape, dtype=torch.float32) for shape in ((n, c), (c,), ()))


def is_traced(x: Tensor) -> bool:
    """Tracers need the registered operators. Plain tensors skip their dispatch, which takes 30 microseconds."""
    return torch.compiler.is_compiling() or type(x) is not Tensor or is_in_torch_dispatch_mode()


def _register(run: Callable[..., Any], shape: Callable[..., Any], function: Any) -> Callable[..., Any]:
    name = f"impasto::{run.__name__}"
    operator = torch.library.custom_op(name, run, mutates_args=(), device_types=("cpu", "cuda"))
    operator.register_fake(shape)
    operator.register_autograd(function.backward, setup_context=function.remember)

    def call(x: Tensor, *others: Any) -> Any:
        if is_traced(x):
            return operator(x, *others)
        return function.apply(x, *others) if torch.is_grad_enabled() else run(x, *others)

    return call


bias_act = _register(native.bias_act, _like, BiasAct)
bias_act_backward = _register(native.bias_act_backward, _gradients_like, BiasActBackward)
fir = _register(native.fir, lambda x, _, *axes: native.fir_output(x, *axes[:2]), Fir)
