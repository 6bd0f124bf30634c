"""All that lies between two convolutions, as separate steps and as one kernel."""

from itertools import compress
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from impasto_training.ops import conv, kernels, native
from impasto_training.ops.layer_spec import BINOMIAL, BLUR_FIRST, BLUR_LAST, FROM_RGB, TO_RGB, LayerOperands, LayerSpec

Outputs = tuple[Tensor | None, Tensor | None]


def in_steps(steps: ModuleType, o: LayerOperands, form: LayerSpec) -> Outputs:
    """y and rgb, by the `bias_act` and `fir` of `steps`. With the twins, this defines the fused kernel."""
    x, rgb = o.x, None
    if form.features & FROM_RGB and o.matrix is not None:
        x = _each_pixel(x.to(form.dtype), o.matrix)
    if form.features & BLUR_FIRST:
        x = _blur(steps, x, form.pad)
    # The input's gain commutes with the activation, which spares a pass over x.
    bias, strength = (each if each is None else each / form.input_gain for each in (o.bias, o.strength))
    x = steps.bias_act(x, o.scale, o.noise, strength, bias, form.slope, form.gain * form.input_gain, form.clamp)
    if form.features & TO_RGB and o.matrix is not None:
        rgb = _each_pixel(x, o.matrix.mT).to(o.matrix.dtype)
        if o.next_scale is None:
            return None, rgb
    if o.next_scale is not None:
        x = steps.bias_act(x, o.next_scale, None, None, None, *kernels.LINEAR)
    if form.features & BLUR_LAST:
        x = _blur(steps, x, form.pad)
    return x if o.residual is None else x + o.residual, rgb


def _blur(steps: ModuleType, x: Tensor, pad: int) -> Tensor:
    return steps.fir(x, BINOMIAL, *[(4, 1, 1, pad, pad)] * 2, None)


def _each_pixel(x: Tensor, matrices: Tensor) -> Tensor:
    n, channels, height, width = x.shape
    pixels = x.permute(0, 2, 3, 1).reshape(n, height * width, channels)
    product = torch.bmm(pixels, matrices.to(x.dtype).expand(n, -1, -1))
    return product.view(n, height, width, matrices.shape[2]).permute(0, 3, 1, 2)


def at_once(o: LayerOperands, form: LayerSpec) -> Outputs:
    if kernels.is_traced(o.x) or (o.noise is not None and o.noise.requires_grad):
        return in_steps(kernels, o, form)
    return _Layer.apply(form, *o) if torch.is_grad_enabled() else native.layer(o, form)


class _Layer(torch.autograd.Function):
    """It keeps only its input, and is differentiable twice."""

    @staticmethod
    def forward(ctx: Any, form: LayerSpec, *tensors: Any) -> Outputs:
        operands = LayerOperands(*tensors)
        ctx.form = form
        ctx.save_for_backward(*operands._replace(residual=None))
        return native.layer(operands, form)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        o, form, wanted = LayerOperands(*ctx.saved_tensors), ctx.form, _wanted(ctx.needs_input_grad)
        (dy, drgb), wants_sums = grads, bool(wanted - {"x", "residual"})
        if torch.is_grad_enabled():
            dx, sums = _differentiable(o, form, dy, drgb, wants_sums)
        else:
            dx, sums = native.layer_backward(o, form, dy, drgb, wants_dx="x" in wanted, wants_sums=wants_sums)
        return None, *_gradients(o, dx, sums, dy, wanted)


def _differentiable(o: LayerOperands, form: LayerSpec, dy: Tensor, drgb: Tensor | None, wants_sums: bool) -> Outputs:
    """The blurs are linear, and go as steps of their own."""
    if form.features & BLUR_FIRST:
        o = o._replace(x=_blur(kernels, o.x, form.pad))
    if form.features & BLUR_LAST:
        dy = _blur(kernels, dy, 3 - form.pad)
    unblurred = form._replace(features=form.features & ~(BLUR_FIRST | BLUR_LAST))
    dx, sums = _LayerBackward.apply(unblurred, wants_sums, dy, drgb, *o)
    return _blur(kernels, dx, 3 - form.pad) if form.features & BLUR_FIRST else dx, sums


class _LayerBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, form: LayerSpec, wants_sums: bool, dy: Tensor, drgb: Tensor | None, *tensors: Any) -> Outputs:
        ctx.form = form
        ctx.save_for_backward(dy, drgb, *tensors)
        ctx.set_materialize_grads(False)
        return native.layer_backward(LayerOperands(*tensors), form, dy, drgb, wants_sums=wants_sums)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        dy, drgb, *tensors = ctx.saved_tensors
        o, (of_dx, of_sums) = LayerOperands(*tensors), grads
        ddy, ddrgb, dx, sums = native.layer_tangent(o, ctx.form, dy, drgb, of_dx, of_sums, ctx.needs_input_grad[3])
        return None, None, ddy, ddrgb, *_gradients(o, dx, sums, None, _wanted(ctx.needs_input_grad))


def _wanted(flags: tuple[bool, ...]) -> set[str]:
    """The operands that need a gradient. They come last among the inputs."""
    names = set(compress(LayerOperands._fields, flags[-len(LayerOperands._fields) :]))
    return names - {"bias", "strength"} if conv.weights_are_constant() else names


def _gradients(
    o: LayerOperands, dx: Tensor | None, sums: Tensor | None, dy: Tensor | None, wanted: set[str]
) -> list[Any]:
    found = {"x": dx, "residual": dy}
    if sums is not None:
        if wanted & {"bias", "strength"}:
            total = sums.sum(0)
            found |= {"bias": total[0], "strength": total[2].sum() if "strength" in wanted else None}
        if wanted & {"scale", "next_scale"}:
            _, found["scale"], _, found["next_scale"], *_ = sums.unbind(1)
        if o.matrix is not None and "matrix" in wanted:
            found["matrix"] = sums[:, -3:].sum_to_size(o.matrix.shape)
    return [found.get(name) if name in wanted else None for name in LayerOperands._fields]
