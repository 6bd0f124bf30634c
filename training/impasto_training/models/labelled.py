"""Layer conditioning (Sage et al. 2018): every layer also reads the label, as constant planes or extra inputs."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_training.models.base import GeneratorNetwork
from impasto_training.models.layers import NHWC
from impasto_training.ops import conv2d


def glorot_deviation(inputs: int, outputs: int, size: int = 1) -> float:
    """Return the standard deviation of Glorot's initialisation for a layer with size x size taps."""
    return (2 / ((inputs + outputs) * size**2)) ** 0.5


def he_deviation(inputs: int, outputs: int, size: int) -> float:
    """Return the standard deviation of He's initialisation, with the mean of the fan-in and the fan-out."""
    return (4 / ((inputs + outputs) * size**2)) ** 0.5


class LabelledLinear(nn.Module):
    """A linear layer that reads `labels` numbers of the condition after its own inputs."""

    def __init__(self, inputs: int, labels: int, outputs: int, deviation: float | None = None) -> None:
        super().__init__()
        self.labels = labels
        deviation = deviation or glorot_deviation(inputs + labels, outputs)
        self.weight = nn.Parameter(torch.randn(outputs, inputs + labels) * deviation)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        """Map x [N, inputs] and c [N, width] to [N, outputs]."""
        inputs = torch.cat([x.to(c.dtype), c[:, : self.labels]], dim=1)
        return F.linear(inputs, self.weight, self.bias)


class LabelledConv(nn.Module):
    """A convolution of x and of `labels` constant planes, computed without making the planes.

    A constant plane adds the same value to every output pixel, except through taps that fall on the padding. So the
    label picks one value for each tap and output channel, and a fixed mask says which taps reach each pixel.
    A stride of 2 halves the side, or with `transposed` doubles it.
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
        self.size = size
        self.stride = stride
        self.transposed = transposed
        deviation = deviation or he_deviation(inputs + labels, outputs, size)
        channels = (inputs, outputs) if transposed else (outputs, inputs)
        weight = torch.randn(*channels, size, size) * deviation
        self.weight = nn.Parameter(weight.contiguous(memory_format=NHWC))
        self.label_weight = nn.Parameter(torch.randn(labels, size**2, outputs) * deviation) if labels else None
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        """Convolve x [N, inputs, H, H] and the planes of c [N, labels]."""
        y = _convolve(x, self.weight.to(x.dtype), self.stride, self.transposed)
        if self.label_weight is None:
            return y + self.bias.to(x.dtype)[:, None, None]

        count, outputs, side, _ = y.shape
        tap_values = (c @ self.label_weight.flatten(1)).view(count, self.size**2, outputs)
        # The bias is one more tap, which reaches every pixel.
        values = torch.cat([tap_values, self.bias.expand(count, 1, -1)], dim=1).to(x.dtype)
        # A cached tensor would leak from one export into the next.
        make_mask = _tap_mask.__wrapped__ if torch.compiler.is_exporting() else _tap_mask
        mask = make_mask(x.shape[2], self.size, self.stride, self.transposed, x.device, x.dtype)
        pixels = y.permute(0, 2, 3, 1).reshape(count, side * side, outputs)
        pixels = torch.baddbmm(pixels, mask.expand(count, -1, -1), values)
        return pixels.view(count, side, side, outputs).permute(0, 3, 1, 2)

    def literally(self, x: Tensor, c: Tensor) -> Tensor:
        """Compute the same function as the paper writes it, with the planes appended to x. It is the baseline."""
        assert self.label_weight is not None
        plane_weight = self.label_weight.unflatten(1, (self.size, self.size)).permute(0, 3, 1, 2)
        if self.transposed:
            weight = torch.cat([self.weight, plane_weight], dim=0)
        else:
            weight = torch.cat([self.weight, plane_weight.transpose(0, 1)], dim=1)
        planes = c.to(x.dtype)[:, None, None].expand(-1, *x.shape[2:], -1)
        with_planes = torch.cat([x.permute(0, 2, 3, 1), planes], dim=3).permute(0, 3, 1, 2)
        y = _convolve(with_planes, weight.to(x.dtype, memory_format=NHWC), self.stride, self.transposed)
        return y + self.bias.to(x.dtype)[:, None, None]


def _convolve(x: Tensor, weight: Tensor, stride: int, transposed: bool) -> Tensor:
    """Convolve with the padding that makes the stride alone decide the output's side."""
    padding = weight.shape[2] // 2
    if transposed:
        return F.conv_transpose2d(x, weight, stride=stride, padding=padding, output_padding=stride - 1)
    return conv2d(x, weight, stride, padding)


@cache
@torch.inference_mode(False)
def _tap_mask(side: int, size: int, stride: int, transposed: bool, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return [pixels, taps + 1]: whether each tap reads inside the picture at each output, then ones for the bias."""
    weight_shape = (1, -1, size, size) if transposed else (-1, 1, size, size)
    one_channel_per_tap = torch.eye(size**2).view(weight_shape)
    reached = _convolve(torch.ones(1, 1, side, side), one_channel_per_tap, stride, transposed)
    mask = reached[0].flatten(1).t()
    return F.pad(mask, (0, 1), value=1).to(device, dtype)


class OneLayerGenerator(GeneratorNetwork):
    """The base of the logo generators, which have no mapping network: their w is the single layer [z, c]."""

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        """Concatenate z and c to w [N, 1, z_dim + schema.width]."""
        return torch.cat([z, c.expand(z.shape[0], -1)], dim=1)[:, None]

    def split(self, w: Tensor) -> tuple[Tensor, Tensor]:
        """Return the z and the c of which w consists."""
        z_dim = self.prior.dimensions
        return w[:, 0, :z_dim], w[:, 0, z_dim:]
