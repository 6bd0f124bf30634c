"""All that lies between two convolutions, as separate steps and as one kernel."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from impasto_training.ops import kernels, native
from impasto_training.ops.forms import BINOMIAL, BLUR_FIRST, BLUR_LAST, FROM_RGB, STYLED, TO_RGB, Form, Operands

Outputs = tuple[Tensor | None, Tensor | None]


def in_steps(steps: ModuleType, o: Operands, form: Form) -> Outputs:
    """y and rgb, by the `bias_act` and `fir` of `steps`. With the twins, this defines the fused kernel."""
    x, blur, rgb = o.x, (BINOMIAL, *[(4, 1, 1, form.pad, form.pad)] * 2), None
    if form.features & FROM_RGB and o.matrix is not None:
        x = _each_pixel(x.to(form.dtype), o.matrix)
    if form.features & BLUR_FIRST:
        x = steps.fir(x, *blur, None)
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
        x = steps.fir(x, *blur, None)
    return x if o.residual is None else x + o.residual, rgb


def _each_pixel(x: Tensor, matrices: Tensor) -> Tensor:
    n, channels, height, width = x.shape
    pixels = x.permute(0, 2, 3, 1).reshape(n, height * width, channels)
    product = torch.bmm(pixels, matrices.to(x.dtype).expand(n, -1, -1))
    return product.view(n, height, width, matrices.shape[2]).permute(0, 3, 1, 2)


def at_once(o: Operands, form: Form) -> Outputs:
    if kernels.is_traced(o.x) or (o.noise is not None and o.noise.requires_grad):
        return in_steps(kernels, o, form)
    return _Layer.apply(form, *o) if torch.is_grad_enabled() else native.layer(o, form)


class _Layer(torch.autograd.Function):
    """It keeps only its input. A gradient that is itself to be differentiated goes through the separate steps."""

    @staticmethod
    def forward(ctx: Any, form: Form, *tensors: Any) -> Outputs:
        operands = Operands(*tensors)
        ctx.form = form
        ctx.save_for_backward(*operands._replace(residual=None))
        return native.layer(operands, form)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        o, form, wanted = Operands(*ctx.saved_tensors), ctx.form, ctx.needs_input_grad[1:]
        found = (_differentiable if torch.is_grad_enabled() else _quick)(o, form, grads, wanted)
        found["residual"] = grads[0]
        return None, *(found[name] if each else None for name, each in zip(Operands._fields, wanted, strict=True))


def _quick(o: Operands, form: Form, grads: Outputs, wanted: tuple[bool, ...]) -> dict[str, Tensor | None]:
    wants_sums = any(each and tensor is not None for each, tensor in zip(wanted[1:], o[1:], strict=True))
    dx, sums = native.layer_backward(o, form, *grads, wants_dx=wanted[0], wants_sums=wants_sums)
    if sums is None:
        return {"x": dx}
    total = sums.sum(0)
    found = {"x": dx, "bias": total[0]}
    if form.features & STYLED:
        found |= {
            "scale": sums[:, 1],
            "strength": None if o.noise is None else total[2].sum(),
            "next_scale": sums[:, 3],
        }
    if o.matrix is not None:
        found["matrix"] = (total[None] if len(o.matrix) == 1 else sums)[:, -3:]
    return found


def _differentiable(o: Operands, form: Form, grads: Outputs, wanted: tuple[bool, ...]) -> dict[str, Tensor | None]:
    # Views, because one operand may depend on another, and only the direct effect belongs here.
    named = zip(Operands._fields, o, wanted, strict=True)
    inputs = {name: tensor.view_as(tensor) for name, tensor, each in named if each and tensor is not None}
    outputs = in_steps(kernels, o._replace(**inputs), form)
    pairs = [(y, dy) for y, dy in zip(outputs, grads, strict=True) if y is not None and dy is not None]
    ys, dys = zip(*pairs, strict=True)
    found = torch.autograd.grad(ys, list(inputs.values()), dys, create_graph=True, allow_unused=True)
    return dict(zip(inputs, found, strict=True))
