"""The three layer kernels: forward, backward and tangent. csrc/kernels/layer.h describes them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from impasto_training.ops.layer_spec import (
    BLUR_FIRST,
    BLUR_LAST,
    FROM_RGB,
    STYLED,
    TO_RGB,
    LayerOperands,
    LayerOutputs,
    LayerSpec,
)
from impasto_training.ops.native import launch
from impasto_training.ops.native.arguments import LayerArguments
from impasto_training.ops.native.launch import checked, empty_nhwc

# The backward kernel returns the small operands' gradients as sums [N, kinds, C]. These index the kinds, as `SumKinds`
# does in csrc/kernels/layer.h. The three in the middle are there only for a STYLED layer.
BIAS_SUM = 0
SCALE_SUM = 1
STRENGTH_SUM = 2
NEXT_SCALE_SUM = 3
MATRIX_SUMS = slice(-3, None)

# The most channels of a pixel that one block of GPU threads holds.
GPU_CHANNELS_PER_BLOCK = 64

Shape = tuple[int, int, int, int]


class BackwardResults(NamedTuple):
    """The gradient of x, and the sums [N, kinds, C] from which the other operands' gradients follow."""

    dx: Tensor | None
    sums: Tensor | None


class TangentResults(NamedTuple):
    """The gradients of the backward pass's inputs: of dy, of drgb, of x, and as sums of the other operands."""

    ddy: Tensor | None
    ddrgb: Tensor | None
    dx: Tensor | None
    sums: Tensor | None


@dataclass(frozen=True)
class _Plan:
    """All that a layer's launches need and that follows from shapes alone. It is worked out once for each layer."""

    device: torch.device
    dtype: torch.dtype
    activation_shape: Shape
    output_shape: Shape
    rgb_shape: Shape
    rgb_shares: int  # See `RgbTotals` in csrc/common/grid.h.
    sum_kinds: int
    allowed: dict[str, tuple[torch.dtype, tuple[tuple[int, ...], ...]]]  # Each input's number format and shapes.
    forward: LayerArguments  # These lack only their pointers.
    backward: LayerArguments

    def inputs(self, operands: LayerOperands, **others: Tensor | None) -> dict[str, Tensor]:
        """Check the tensors that a kernel will read, and return them by their names in `LayerArguments`."""
        tensors = {}
        for name, tensor in (*zip(operands._fields, operands, strict=True), *others.items()):
            if tensor is not None:
                dtype, shapes = self.allowed[name]
                tensors[name] = checked(tensor, self.device, dtype, *shapes)
        return tensors

    def empty(self, shape: Shape) -> Tensor:
        """Return an uninitialised tensor in the layer's number format."""
        return empty_nhwc(shape, self.device, self.dtype)

    def empty_rgb_shares(self) -> Tensor:
        """Return the tensor in which a kernel adds up a picture."""
        batch, _, height, width = self.rgb_shape
        return torch.empty((self.rgb_shares, batch, height, width, 3), dtype=torch.float32, device=self.device)

    def run(self, name: str, template: LayerArguments, tensors: dict[str, Tensor], wants_sums: bool) -> Tensor | None:
        """Launch a kernel, and return its sums [N, kinds, C] if they are wanted."""
        arguments = LayerArguments.from_buffer_copy(template)
        # A batch may share one noise field, and one matrix.
        if "noise" in tensors and tensors["noise"].shape[0] == 1:
            arguments.noise_stride = 0
        if "matrix" in tensors and tensors["matrix"].shape[0] == 1:
            arguments.matrix_stride = 0
        if not wants_sums:
            launch.launch(name, arguments, tensors, self.device, self.dtype)
            return None

        grid = arguments.grid
        teams = launch.ceil_div(grid.walks, grid.walks_per_team)
        shape = (grid.batch, teams, self.sum_kinds, grid.channels)
        team_sums = torch.empty(shape, dtype=torch.float32, device=self.device)
        grid.sums = team_sums.data_ptr()
        launch.launch(name, arguments, tensors, self.device, self.dtype)
        if teams == 1 and self.sum_kinds == 1:
            return team_sums[:, 0]
        # Each kind is made contiguous here, or the gradients of both scales would be copied on their way back.
        by_kind = team_sums.new_empty((self.sum_kinds, grid.batch, grid.channels))
        return torch.sum(team_sums, dim=1, out=by_kind.transpose(0, 1))


def _plan_for(operands: LayerOperands, spec: LayerSpec) -> _Plan:
    x = operands.x
    channels = x.shape[1]
    if spec.features & (FROM_RGB | TO_RGB) and operands.matrix is None:
        raise ValueError("A layer to or from RGB needs a matrix.")
    if spec.features & FROM_RGB and operands.matrix is not None:
        channels = operands.matrix.shape[2]
    return _make_plan(spec, x.shape, channels, x.device, spec.dtype or x.dtype, launch.on_gpu(x))


@lru_cache(maxsize=1024)
def _make_plan(
    spec: LayerSpec, x_shape: torch.Size, channels: int, device: torch.device, dtype: torch.dtype, is_gpu: bool
) -> _Plan:
    batch, _, x_height, x_width = x_shape
    growth = 2 * spec.pad - 3 if spec.features & (BLUR_FIRST | BLUR_LAST) else 0
    input_shape = (batch, channels, x_height, x_width)
    output_shape = (batch, channels, x_height + growth, x_width + growth)
    activation_shape = input_shape if spec.features & BLUR_LAST else output_shape
    _, _, height, width = activation_shape
    rgb_shape = (batch, 3, height, width)

    sum_kinds = 1
    if spec.features & STYLED:
        sum_kinds += 3
    if spec.features & (TO_RGB | FROM_RGB):
        sum_kinds += 3

    def template(walked: Shape, source: Shape, pad: int) -> LayerArguments:
        plane = launch.plane_of(*walked[2:], is_gpu)
        return LayerArguments(
            grid=launch.grid_of(batch, channels, plane, is_gpu),
            plane=plane,
            source=launch.plane_of(*source[2:], is_gpu),
            features=spec.features,
            pad=pad,
            slope=spec.slope,
            gain=spec.gain,
            clamp=spec.clamp,
            input_gain=spec.input_gain,
            noise_stride=height * width,
            matrix_stride=3 * channels,
        )

    if spec.features & BLUR_LAST:
        # The backward pass applies the blur's adjoint to dy.
        backward = template(walked=activation_shape, source=output_shape, pad=3 - spec.pad)
    else:
        backward = template(walked=activation_shape, source=input_shape, pad=spec.pad)

    like_x = (torch.float32, (rgb_shape,)) if spec.features & FROM_RGB else (dtype, (input_shape,))
    return _Plan(
        device=device,
        dtype=dtype,
        activation_shape=activation_shape,
        output_shape=output_shape,
        rgb_shape=rgb_shape,
        rgb_shares=channels // math.gcd(channels, GPU_CHANNELS_PER_BLOCK) if is_gpu else 1,
        sum_kinds=sum_kinds,
        allowed={
            "x": like_x,
            "bias": (torch.float32, ((channels,),)),
            "scale": (torch.float32, ((batch, channels),)),
            "noise": (torch.float32, ((batch, 1, height, width), (1, 1, height, width))),
            "strength": (torch.float32, ((),)),
            "next_scale": (torch.float32, ((batch, channels),)),
            "residual": (dtype, (activation_shape,)),
            "matrix": (torch.float32, ((batch, 3, channels), (1, 3, channels))),
            "dy": (dtype, (output_shape,)),
            "drgb": (torch.float32, (rgb_shape,)),
            "activation": (dtype, (activation_shape,)),
            "x_tangent": like_x,
            "operand_tangents": (torch.float32, ((batch, sum_kinds, channels),)),
        },
        forward=template(walked=output_shape, source=input_shape, pad=spec.pad),
        backward=backward,
    )


def _picture_from(shares: Tensor | None) -> Tensor | None:
    """Add up the shares [shares, N, H, W, 3] that a kernel wrote, to a picture [N, 3, H, W]."""
    if shares is None:
        return None
    total = shares[0] if shares.shape[0] == 1 else shares.sum(dim=0)
    return total.permute(0, 3, 1, 2)


def _require_output_gradient(spec: LayerSpec, dy: Tensor | None, drgb: Tensor | None) -> None:
    needed = drgb if spec.features & TO_RGB else dy
    if needed is None:
        raise ValueError("The gradient of the layer's output is missing.")


def forward(operands: LayerOperands, spec: LayerSpec) -> LayerOutputs:
    """Compute a layer."""
    plan = _plan_for(operands, spec)
    tensors = plan.inputs(operands)
    if not spec.features & TO_RGB or operands.next_scale is not None:
        tensors["y"] = plan.empty(plan.output_shape)
    if spec.features & TO_RGB:
        tensors["rgb"] = plan.empty_rgb_shares()
    plan.run("layer_forward", plan.forward, tensors, wants_sums=False)
    return LayerOutputs(y=tensors.get("y"), rgb=_picture_from(tensors.get("rgb")))


def blur(x: Tensor, pad: int) -> Tensor:
    """Compute `filters.binomial_blur`. The layer kernel reads a quarter of what the general filter does."""
    y = forward(LayerOperands(x), LayerSpec(BLUR_FIRST, pad=pad)).y
    assert y is not None
    return y


def backward(
    operands: LayerOperands,
    spec: LayerSpec,
    dy: Tensor | None,
    drgb: Tensor | None = None,
    *,
    activation: Tensor | None = None,
    wants_dx: bool = True,
    wants_sums: bool = True,
) -> BackwardResults:
    """Compute a layer's gradients. The activation is computed again from x, unless it is given."""
    _require_output_gradient(spec, dy, drgb)
    plan = _plan_for(operands, spec)
    tensors = plan.inputs(operands, dy=dy, drgb=drgb, activation=activation)
    if not spec.features & FROM_RGB:
        tensors["dx"] = plan.empty(plan.activation_shape)
    elif wants_dx:
        tensors["rgb"] = plan.empty_rgb_shares()
    sums = plan.run("layer_backward", plan.backward, tensors, wants_sums)

    if spec.features & FROM_RGB:
        return BackwardResults(_picture_from(tensors.get("rgb")), sums)
    if spec.features & BLUR_FIRST:
        return BackwardResults(blur(tensors["dx"], pad=3 - spec.pad), sums)
    return BackwardResults(tensors["dx"], sums)


def tangent(
    operands: LayerOperands,
    spec: LayerSpec,
    dy: Tensor | None,
    drgb: Tensor | None,
    *,
    x_tangent: Tensor | None,
    operand_tangents: Tensor | None,
    wants_ddrgb: bool,
) -> TangentResults:
    """Differentiate `backward`, for a layer without a blur.

    The tangents are the gradients of its results, `dx` and `sums`; None stands for zeros.
    """
    _require_output_gradient(spec, dy, drgb)
    plan = _plan_for(operands, spec)
    if x_tangent is None:
        x_tangent = torch.zeros_like(operands.x)
    tensors = plan.inputs(operands, dy=dy, drgb=drgb, x_tangent=x_tangent, operand_tangents=operand_tangents)
    if dy is not None:
        tensors["y"] = plan.empty(plan.activation_shape)
    if spec.features & STYLED:
        tensors["dx"] = plan.empty(plan.activation_shape)
    # With FROM_RGB the picture that the kernel adds up is the gradient of x, and with TO_RGB that of drgb.
    if wants_ddrgb or (spec.features & FROM_RGB and operand_tangents is not None):
        tensors["rgb"] = plan.empty_rgb_shares()
    sums = plan.run("layer_tangent", plan.backward, tensors, wants_sums=spec.features != 0)

    picture = _picture_from(tensors.get("rgb"))
    if spec.features & FROM_RGB:
        return TangentResults(ddy=tensors.get("y"), ddrgb=None, dx=picture, sums=sums)
    return TangentResults(ddy=tensors.get("y"), ddrgb=picture, dx=tensors.get("dx"), sums=sums)
