"""The CPU's 3 x 3 convolution of csrc/kernels/winograd.h."""

from torch import Tensor

from impasto_training.ops.native import launch
from impasto_training.ops.native.arguments import WinogradArguments

TILE_SIDE = 4
CHANNEL_MULTIPLE = 16


def supports(height: int, width: int, inputs: int, outputs: int) -> bool:
    """Return whether the kernel can convolve pictures of this size, from `inputs` to `outputs` channels."""
    has_whole_tiles = height % TILE_SIDE == 0 and width % TILE_SIDE == 0
    return has_whole_tiles and inputs % CHANNEL_MULTIPLE == 0 and outputs % CHANNEL_MULTIPLE == 0


def convolve(x: Tensor, taps: Tensor, partner: Tensor | None, wants_y: bool) -> tuple[Tensor | None, Tensor | None]:
    """Return y, and the gradient of sum(y * partner) with respect to the taps, if there is a partner.

    y is x [N, inputs, H, W] convolved with `taps` [3, 3, inputs, outputs], with a padding of one. Both results need
    the same transform of x, so one launch makes them for less than two would cost.
    """
    batch, inputs, height, width = x.shape
    outputs = taps.shape[3]
    if not x.is_cpu or taps.shape[:3] != (3, 3, inputs) or taps.dtype != x.dtype:
        raise ValueError("This convolution needs tensors on the CPU, and 3 x 3 taps that match x.")
    if not supports(height, width, inputs, outputs):
        raise ValueError("This convolution needs sides that are multiples of 4, and channels that are multiples of 16.")

    output_shape = (batch, outputs, height, width)
    tensors = {"x": launch.dense(x)}
    if wants_y:
        tensors["weight"] = taps.contiguous()
        tensors["y"] = launch.empty_nhwc(output_shape, x.device, x.dtype)
    if partner is not None:
        tensors["partner"] = launch.checked(partner, x.device, x.dtype, output_shape)
        tensors["dweight"] = taps.new_empty(taps.shape)
    arguments = WinogradArguments(batch=batch, height=height, width=width, inputs=inputs, outputs=outputs)
    launch.launch("convolve", arguments, tensors, x.device, x.dtype)
    return tensors.get("y"), tensors.get("dweight")
