"""DCGAN with layer conditioning (Radford et al. 2016; Sage et al. 2018, supplement, section 6)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior
from impasto_training.models.labelled import LabelledConv, LabelledLinear, OneLayerGenerator
from impasto_training.models.layers import NHWC, SLOPE

# The standard deviation of all initial weights.
DEVIATION = 0.02
BLUR_TAPS = 5
# Four strided convolutions lie between a picture and the linear layer.
TOTAL_STRIDE = 16


def _hidden_widths(width: int, multiples: tuple[int, ...], schema: Schema) -> list[int]:
    """The authors' hidden layers are wider by the number of labels, even before the label planes are added."""
    return [width * multiple + schema.width for multiple in multiples]


class Blur(nn.Module):
    """A normalised Gaussian blur of five taps along each axis, with reflected borders. A `sigma` of 0 does nothing."""

    sigma: Tensor
    shifts: Tensor

    def __init__(self, resolution: int, sigma: float) -> None:
        super().__init__()
        self.register_buffer("sigma", torch.tensor(float(sigma)))
        # shifts[source, target, tap] is 1 where that tap of the target pixel reads the source pixel.
        radius = BLUR_TAPS // 2
        reflected = F.pad(torch.eye(resolution)[None], (radius, radius), mode="reflect")[0]
        shifts = reflected.unfold(1, resolution, 1).permute(0, 2, 1).clone()
        self.register_buffer("shifts", shifts, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """Blur images [N, C, resolution, resolution], by one matrix product for each axis."""
        offsets = torch.arange(BLUR_TAPS, device=images.device) - BLUR_TAPS // 2
        taps = (-0.5 * (offsets / self.sigma.clamp_min(0.01)).square()).softmax(dim=0)
        matrix = self.shifts @ taps
        return matrix.t() @ images @ matrix


class DcganGenerator(OneLayerGenerator):
    """DCGAN's generator. Its samples are blurred as the real pictures are, since the discriminator sees no others."""

    def __init__(self, schema: Schema, resolution: int, z_dim: int, width: int, sigma: float, colours: int = 3) -> None:
        super().__init__(schema, resolution, Prior(z_dim, uniform=True))
        widths = _hidden_widths(width, (16, 8, 4, 2), schema)
        self.first_side = resolution // TOTAL_STRIDE
        self.linear = LabelledLinear(z_dim, schema.width, widths[0] * self.first_side**2, DEVIATION)
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for channels in widths)
        self.convs = nn.ModuleList(
            LabelledConv(inputs, schema.width, outputs, size=5, stride=2, transposed=True, deviation=DEVIATION)
            for inputs, outputs in pairwise([*widths, colours])
        )
        self.blur = Blur(resolution, sigma)

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        """Turn w into blurred images. The network has no noise inputs."""
        z, c = self.split(w)
        x = self.linear(z, c).view(w.shape[0], self.first_side, self.first_side, -1)
        x = x.permute(0, 3, 1, 2).to(self.dtype)
        for norm, conv in zip(self.norms, self.convs, strict=True):
            x = conv(norm(x).relu(), c)
        return self.blur(x.float().tanh())


class DcganDiscriminator(nn.Module):
    """DCGAN's discriminator. Its convolutions compute in `dtype`. With more `outputs` it serves as an encoder."""

    def __init__(self, schema: Schema, resolution: int, width: int, colours: int = 3, outputs: int = 1) -> None:
        super().__init__()
        self.dtype = torch.float32
        widths = _hidden_widths(width, (1, 2, 4, 8), schema)
        self.convs = nn.ModuleList(
            LabelledConv(inputs, schema.width, channels, size=5, stride=2, deviation=DEVIATION)
            for inputs, channels in pairwise([colours, *widths])
        )
        self.norms = nn.ModuleList([nn.Identity(), *(nn.BatchNorm2d(channels) for channels in widths[1:])])
        last_side = resolution // TOTAL_STRIDE
        self.linear = LabelledLinear(widths[-1] * last_side**2, schema.width, outputs, DEVIATION)

    def forward(self, images: Tensor, c: Tensor) -> Tensor:
        """Return logits [N, outputs] for images [N, colours, H, W] and their conditions."""
        x = images.to(self.dtype, memory_format=NHWC)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = F.leaky_relu(norm(conv(x, c)), SLOPE)
        return self.linear(x.permute(0, 2, 3, 1).flatten(1), c)
