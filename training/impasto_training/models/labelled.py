"""Layer conditioning (Sage et al. 2018): every layer also reads the label, as constant planes or extra inputs."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Prior
from impasto_training.models.layers import NHWC
from impasto_training.ops import conv2d


class LabelledLinear(nn.Module):
    def __init__(self, inputs: int, labels: int, outputs: int, deviation: float | None = None) -> None:
        super().__init__()
        self.labels, glorot = labels, (2 / (inputs + labels + outputs)) ** 0.5
        self.weight = nn.Parameter(torch.randn(outputs, inputs + labels) * (deviation or glorot))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        return F.linear(torch.cat([x.to(c.dtype), c[:, : self.labels]], dim=1), self.weight, self.bias)


class LabelledConv(nn.Module):
    """A convolution of x and `labels` constant planes, which are never made.

    A constant plane adds the same to every output, but for the taps that fall on the padding. So the label picks
    one value for each tap and output channel, and a fixed mask says which taps reach each pixel.
    A stride of 2 halves the side, or with `transposed` doubles it. The default deviation is He's.
    """

    def __init__(
        self,
        inputs: int,
        labels: int,
        outputs: int,
        size: int,
        stride: int = 1,
        transposed: bool = False,
        deviation: float | None = None,
    ) -> None:
        super().__init__()
        self.size, self.stride, self.transposed = size, stride, transposed
        deviation = deviation or (4 / ((inputs + labels + outputs) * size**2)) ** 0.5
        shape = (inputs, outputs) if transposed else (outputs, inputs)
        self.weight = nn.Parameter((torch.randn(*shape, size, size) * deviation).contiguous(memory_format=NHWC))
        self.label_weight = nn.Parameter(torch.randn(labels, size**2, outputs) * deviation) if labels else None
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        y = _convolve(x, self.weight.to(x.dtype), self.stride, self.transposed)
        if self.label_weight is None:
            return y + self.bias.to(x.dtype)[:, None, None]
        n, outputs, side, _ = y.shape
        taps = (c @ self.label_weight.flatten(1)).view(n, self.size**2, outputs)
        values = torch.cat([taps, self.bias.expand(n, 1, -1)], dim=1).to(x.dtype)
        mask = _reach(x.shape[2], self.size, self.stride, self.transposed, x.device, x.dtype)
        pixels = torch.baddbmm(y.permute(0, 2, 3, 1).reshape(n, side * side, outputs), mask.expand(n, -1, -1), values)
        return pixels.view(n, side, side, outputs).permute(0, 3, 1, 2)

    def literally(self, x: Tensor, c: Tensor) -> Tensor:
        """The same function as the paper writes it."""
        assert self.label_weight is not None
        planes = c.to(x.dtype)[:, None, None].expand(-1, *x.shape[2:], -1)
        extra = self.label_weight.unflatten(1, (self.size, self.size)).permute(0, 3, 1, 2)
        weight = torch.cat(
            [self.weight, extra] if self.transposed else [self.weight, extra.transpose(0, 1)], 1 - self.transposed
        )
        both = torch.cat([x.permute(0, 2, 3, 1), planes], dim=3).permute(0, 3, 1, 2)
        y = _convolve(both, weight.to(x.dtype, memory_format=NHWC), self.stride, self.transposed)
        return y + self.bias.to(x.dtype)[:, None, None]


def _convolve(x: Tensor, weight: Tensor, stride: int, transposed: bool) -> Tensor:
    padding = weight.shape[2] // 2
    if transposed:
        return F.conv_transpose2d(x, weight, stride=stride, padding=padding, output_padding=stride - 1)
    return conv2d(x, weight, stride, padding)


def _reach(side: int, size: int, stride: int, transposed: bool, device: torch.device, dtype: torch.dtype) -> Tensor:
    """[pixels, taps + 1]: whether each tap reads inside the picture at each output, then ones for the bias."""
    make = _make_reach.__wrapped__ if torch.compiler.is_exporting() else _make_reach
    return make(side, size, stride, transposed, device, dtype)


@cache
@torch.inference_mode(False)
def _make_reach(
    side: int, size: int, stride: int, transposed: bool, device: torch.device, dtype: torch.dtype
) -> Tensor:
    each_tap = torch.eye(size**2).view((1, -1, size, size) if transposed else (-1, 1, size, size))
    mask = _convolve(torch.ones(1, 1, side, side), each_tap, stride, transposed)[0].flatten(1).t()
    return F.pad(mask, (0, 1), value=1).to(device, dtype)


class OneLayerGenerator(nn.Module):
    """What the logo generators share: w is the single layer [z, c]. Convolutions compute in `dtype`."""

    w_slope = 1.0

    def __init__(self, schema: Schema, resolution: int, prior: Prior) -> None:
        super().__init__()
        self.schema, self.resolution, self.prior, self.dtype = schema, resolution, prior, torch.float32

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        return torch.cat([z, c.expand(z.shape[0], -1)], dim=1)[:, None]

    def split(self, w: Tensor) -> tuple[Tensor, Tensor]:
        return w[:, 0, : self.prior.dimensions], w[:, 0, self.prior.dimensions :]

    def freeze(self, dtype: torch.dtype) -> None:
        """Batch norm takes its running statistics, so that a picture does not depend on its batch."""
        self.requires_grad_(False).eval()
        self.dtype = dtype
