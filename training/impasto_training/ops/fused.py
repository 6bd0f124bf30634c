"""The layer of layer_spec.py, as separate steps and as one kernel with its first and second derivatives."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from impasto_training.ops import conv, reference, registered
from impasto_training.ops.filters import binomial_blur
from impasto_training.ops.layer_spec import (
    BLUR_FIRST,
    BLUR_LAST,
    FROM_RGB,
    TO_RGB,
    LayerOperands,
    LayerOutputs,
    LayerSpec,
)
from impasto_training.ops.native import layer as native_layer
from impasto_training.ops.native.layer import BackwardResults

OPERAND_COUNT = len(LayerOperands._fields)


def layer_in_steps(operands: LayerOperands, spec: LayerSpec, operators: ModuleType = reference) -> LayerOutputs:
    """Compute a layer with the `bias_act` and `fir` of `operators`. With their references, this is the reference."""
    x, bias, scale, noise, strength, next_scale, residual, matrix = operands
    if spec.features & FROM_RGB and matrix is not None:
        x = _multiply_each_pixel(x.to(spec.dtype), matrix)
    if spec.features & BLUR_FIRST:
        x = operators.fir(x, *binomial_blur(spec.pad))

    # The input's gain commutes with the activation. Dividing the small operands by it spares a pass over x.
    if bias is not None:
        bias = bias / spec.input_gain
    if strength is not None:
        strength = strength / spec.input_gain
    gain = spec.gain * spec.input_gain
    x = operators.bias_act(x, scale, noise, strength, bias, slope=spec.slope, gain=gain, clamp=spec.clamp)

    rgb = None
    if spec.features & TO_RGB and matrix is not None:
        rgb = _multiply_each_pixel(x, matrix.mT).to(matrix.dtype)
        if next_scale is None:
            return LayerOutputs(y=None, rgb=rgb)
    if next_scale is not None:
        x = operators.bias_act(x, scale=next_scale)
    if spec.features & BLUR_LAST:
        x = operators.fir(x, *binomial_blur(spec.pad))
    if residual is not None:
        x = x + residual
    return LayerOutputs(y=x, rgb=rgb)


def _multiply_each_pixel(x: Tensor, matrices: Tensor) -> Tensor:
    """Take x [N, inputs, H, W] to [N, outputs, H, W], by matrices [N or 1, inputs, outputs]."""
    batch, inputs, height, width = x.shape
    outputs = matrices.shape[2]
    pixels = x.permute(0, 2, 3, 1).reshape(batch, height * width, inputs)
    products = torch.bmm(pixels, matrices.to(x.dtype).expand(batch, -1, -1))
    return products.view(batch, height, width, outputs).permute(0, 3, 1, 2)


def layer_fused(operands: LayerOperands, spec: LayerSpec) -> LayerOutputs:
    """Compute a layer with one kernel.

    The fused kernel is not a registered operator, and it makes no gradient of the noise. Where either is needed, the
    two basic kernels take its place.
    """
    optimises_noise = operands.noise is not None and operands.noise.requires_grad
    if optimises_noise or registered.is_traced(operands.x):
        return layer_in_steps(operands, spec, registered)
    if torch.is_grad_enabled():
        return LayerOutputs(*_Layer.apply(spec, *operands))
    return native_layer.forward(operands, spec)


class _Layer(torch.autograd.Function):
    """The fused layer for autograd. It saves only its operands, and can be differentiated twice."""

    @staticmethod
    def forward(ctx: Any, spec: LayerSpec, *tensors: Any) -> tuple[Tensor | None, ...]:
        operands = LayerOperands(*tensors)
        ctx.spec = spec
        ctx.save_for_backward(*operands._replace(residual=None))
        return tuple(native_layer.forward(operands, spec))

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        dy, drgb = gradients
        operands = LayerOperands(*ctx.saved_tensors)
        wanted = _wanted_operands(ctx)
        wants_sums = bool(wanted - {"x", "residual"})
        if torch.is_grad_enabled():
            dx, sums = _differentiable_backward(operands, ctx.spec, dy, drgb, wants_sums)
        else:
            dx, sums = native_layer.backward(
                operands, ctx.spec, dy, drgb, wants_dx="x" in wanted, wants_sums=wants_sums
            )
        return None, *_operand_gradients(operands, wanted, dx=dx, dresidual=dy, sums=sums)


def _differentiable_backward(
    operands: LayerOperands, spec: LayerSpec, dy: Tensor, drgb: Tensor | None, wants_sums: bool
) -> BackwardResults:
    """Run the backward pass so that autograd records it. The tangent kernel has no blur, so blurs run apart."""
    adjoint_blur = binomial_blur(3 - spec.pad)
    if spec.features & BLUR_FIRST:
        operands = operands._replace(x=registered.fir(operands.x, *binomial_blur(spec.pad)))
    if spec.features & BLUR_LAST:
        dy = registered.fir(dy, *adjoint_blur)
    without_blur = spec._replace(features=spec.features & ~(BLUR_FIRST | BLUR_LAST))
    dx, sums = _LayerBackward.apply(without_blur, wants_sums, dy, drgb, *operands)
    if spec.features & BLUR_FIRST:
        dx = registered.fir(dx, *adjoint_blur)
    return BackwardResults(dx, sums)


class _LayerBackward(torch.autograd.Function):
    """The backward kernel for autograd. Its own gradient is the tangent kernel."""

    @staticmethod
    def forward(
        ctx: Any, spec: LayerSpec, wants_sums: bool, dy: Tensor, drgb: Tensor | None, *tensors: Any
    ) -> tuple[Tensor | None, ...]:
        ctx.spec = spec
        ctx.save_for_backward(dy, drgb, *tensors)
        ctx.set_materialize_grads(False)
        return tuple(native_layer.backward(LayerOperands(*tensors), spec, dy, drgb, wants_sums=wants_sums))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        x_tangent, operand_tangents = gradients
        dy, drgb, *tensors = ctx.saved_tensors
        operands = LayerOperands(*tensors)
        _, _, _, wants_ddrgb, *_ = ctx.needs_input_grad
        results = native_layer.tangent(
            operands,
            ctx.spec,
            dy,
            drgb,
            x_tangent=x_tangent,
            operand_tangents=operand_tangents,
            wants_ddrgb=wants_ddrgb,
        )
        wanted = _wanted_operands(ctx)
        operand_gradients = _operand_gradients(operands, wanted, dx=results.dx, dresidual=None, sums=results.sums)
        return None, None, results.ddy, results.ddrgb, *operand_gradients


def _wanted_operands(ctx: Any) -> set[str]:
    """Return the names of the operands that need a gradient. They are the last inputs of both functions above."""
    needs = zip(LayerOperands._fields, ctx.needs_input_grad[-OPERAND_COUNT:], strict=True)
    wanted = {name for name, is_needed in needs if is_needed}
    if conv.weights_are_constant():
        wanted -= {"bias", "strength"}
    return wanted


def _operand_gradients(
    operands: LayerOperands, wanted: set[str], dx: Tensor | None, dresidual: Tensor | None, sums: Tensor | None
) -> list[Tensor | None]:
    """Return a gradient for each operand, in their order. `sums` [N, kinds, C] holds those of the small ones."""
    gradients = {"x": dx, "residual": dresidual}
    if sums is not None:
        if wanted & {"bias", "strength"}:
            batch_sums = sums.sum(dim=0)
            gradients["bias"] = batch_sums[native_layer.BIAS_SUM]
            if "strength" in wanted:
                gradients["strength"] = batch_sums[native_layer.STRENGTH_SUM].sum()
        if wanted & {"scale", "next_scale"}:
            # Differentiated again, one `unbind` costs fewer launches than two selections.
            kinds = sums.unbind(dim=1)
            gradients["scale"] = kinds[native_layer.SCALE_SUM]
            gradients["next_scale"] = kinds[native_layer.NEXT_SCALE_SUM]
        if "matrix" in wanted and operands.matrix is not None:
            gradients["matrix"] = sums[:, native_layer.MATRIX_SUMS].sum_to_size(operands.matrix.shape)
    return [gradients.get(name) if name in wanted else None for name in LayerOperands._fields]
