"""DCGAN with layer conditioning (Radford et al. 2016; Sage et al. 2018, supplement, section 6)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior
from impasto_training.models.labelled import LabelledConv, LabelledLinear, OneLayerGenerator
from impasto_training.models.layers import NHWC, SLOPE

DEVIATION, BLUR_TAPS = 0.02, 5


def _widths(width: int, multiples: tuple[int, ...], schema: Schema) -> list[int]:
    """The authors' hidden layers are wider by the number of labels, before the label planes are added."""
    return [width * multiple + schema.width for multiple in multiples]


class Blur(nn.Module):
    """A normalised Gaussian of five taps along each axis, with reflected borders. A `sigma` of 0 changes nothing."""

    sigma: Tensor
    shifts: Tensor

    def __init__(self, resolution: int, sigma: float) -> None:
        super().__init__()
        self.register_buffer("sigma", torch.tensor(float(sigma)))
        reflected = F.pad(torch.eye(resolution)[None], (BLUR_TAPS // 2,) * 2, mode="reflect")[0]
        self.register_buffer("shifts", reflected.unfold(1, resolution, 1).permute(0, 2, 1).clone(), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        offsets = torch.arange(BLUR_TAPS, device=images.device) - BLUR_TAPS // 2
        matrix = self.shifts @ (-0.5 * (offsets / self.sigma.clamp_min(0.01)).square()).softmax(dim=0)
        return matrix.t() @ images @ matrix


class DcganGenerator(OneLayerGenerator):
    """Its samples are blurred as the real pictures are, since the discriminator has seen no others."""

    def __init__(self, schema: Schema, resolution: int, z_dim: int, width: int, sigma: float, colours: int = 3) -> None:
        super().__init__(schema, resolution, Prior(z_dim, uniform=True))
        widths, self.side = _widths(width, (16, 8, 4, 2), schema), resolution // 16
        self.linear = LabelledLinear(z_dim, schema.width, widths[0] * self.side**2, DEVIATION)
        self.norms = nn.ModuleList(map(nn.BatchNorm2d, widths))
        self.convs = nn.ModuleList(
            LabelledConv(a, schema.width, b, 5, 2, True, DEVIATION) for a, b in pairwise([*widths, colours])
        )
        self.blur = Blur(resolution, sigma)

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        z, c = self.split(w)
        x = self.linear(z, c).view(w.shape[0], self.side, self.side, -1).permute(0, 3, 1, 2).to(self.dtype)
        for norm, conv in zip(self.norms, self.convs, strict=True):
            x = conv(norm(x).relu(), c)
        return self.blur(x.float().tanh())


class DcganDiscriminator(nn.Module):
    def __init__(self, schema: Schema, resolution: int, width: int, colours: int = 3, outputs: int = 1) -> None:
        super().__init__()
        widths, self.dtype = _widths(width, (1, 2, 4, 8), schema), torch.float32
        self.convs = nn.ModuleList(
            LabelledConv(a, schema.width, b, 5, 2, False, DEVIATION) for a, b in pairwise([colours, *widths])
        )
        self.norms = nn.ModuleList([nn.Identity(), *map(nn.BatchNorm2d, widths[1:])])
        self.linear = LabelledLinear(widths[-1] * (resolution // 16) ** 2, schema.width, outputs, DEVIATION)

    def forward(self, images: Tensor, c: Tensor) -> Tensor:
        """[N, outputs]."""
        x = images.to(self.dtype, memory_format=NHWC)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = F.leaky_relu(norm(conv(x, c)), SLOPE)
        return self.linear(x.permute(0, 2, 3, 1).flatten(1), c)
