"""StyleGAN2's generator (Karras et al. 2020, "Analyzing and Improving the Image Quality of StyleGAN")."""

import math

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior
from impasto_training.models.layers import BINOMIAL, GAIN, NHWC, SLOPE, Dense, Mapping, conv_weight
from impasto_training.ops import Resample, bias_act
from impasto_training.ops.conv import conv2d
from impasto_training.settings import NetworkSettings

SMOOTH = Resample.of(BINOMIAL, (1, 1, 1, 1), gain=4)
UPSAMPLE = Resample.of(BINOMIAL, (2, 1, 2, 1), up=2, gain=4)


class StyledConv(nn.Module):
    """Equations 1 to 3, applied to the activations so that the batch shares one weight."""

    noise: Tensor

    def __init__(self, inputs: int, outputs: int, size: int, up: bool, settings: NetworkSettings) -> None:
        super().__init__()
        self.up, self.clamp = up, settings.clamp
        self.affine = Dense(settings.w_dim, inputs, bias=1)
        self.weight = conv_weight(inputs, outputs, 3)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.strength = nn.Parameter(torch.zeros([]))
        self.register_buffer("noise", torch.randn(1, 1, size, size))

    def forward(self, x: Tensor, w: Tensor, noise: Noise) -> Tensor:
        style = self.affine(w)
        demodulation = (style.square() @ self.weight.square().sum((2, 3)).t() + 1e-8).rsqrt()
        x = bias_act(x, scale=style)
        if self.up:
            weight = self.weight.transpose(0, 1).to(x.dtype, memory_format=NHWC, copy=True)
            x = SMOOTH(conv2d(x, weight, stride=2, transposed=True))
        else:
            x = conv2d(x, self.weight.to(x.dtype), padding=1)
        field = self.noise if noise == "const" else None
        if isinstance(noise, torch.Generator):
            field = torch.randn(x.shape[0], 1, *x.shape[2:], generator=noise, device=x.device)
        return bias_act(
            x, self.bias, scale=demodulation, noise=field, strength=self.strength,
            slope=SLOPE, gain=GAIN, clamp=self.clamp,
        )  # fmt: skip


class ToRgb(nn.Module):
    """A modulated 1 x 1 convolution without demodulation: one small matrix per sample."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.clamp = settings.clamp
        self.affine = Dense(settings.w_dim, inputs, bias=1)
        self.weight = nn.Parameter(torch.randn(3, inputs))
        self.bias = nn.Parameter(torch.zeros(3))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        n, channels, height, width = x.shape
        matrices = self.affine(w)[:, :, None] * (self.weight.t() / math.sqrt(channels))
        rgb = torch.bmm(x.permute(0, 2, 3, 1).reshape(n, height * width, channels), matrices.to(x.dtype))
        rgb = rgb.view(n, height, width, 3).permute(0, 3, 1, 2).to(self.bias.dtype)
        return bias_act(rgb, self.bias, clamp=self.clamp)


class Block(nn.Module):
    """One resolution. The first has no upsampling convolution."""

    def __init__(self, inputs: int | None, outputs: int, size: int, settings: NetworkSettings) -> None:
        super().__init__()
        up = [] if inputs is None else [StyledConv(inputs, outputs, size, True, settings)]
        self.convs = nn.ModuleList([*up, StyledConv(outputs, outputs, size, False, settings)])
        self.to_rgb = ToRgb(outputs, settings)


class StyleGan(nn.Module):
    """The skip generator, conditional as in StyleGAN2-ADA. Convolutions compute in `dtype`."""

    def __init__(self, settings: NetworkSettings, schema: Schema, resolution: int) -> None:
        super().__init__()
        self.settings, self.schema, self.resolution = settings.sized(resolution), schema, resolution
        self.prior = Prior(settings.z_dim)
        self.dtype = torch.float32
        channels = settings.channels(resolution)
        self.layers = 2 * len(channels)
        self.mapping = Mapping(settings.z_dim, schema.width, settings.w_dim, settings.mapping_layers)
        self.constant = nn.Parameter(torch.randn(channels[4], 4, 4))
        self.blocks = nn.ModuleList(Block(channels.get(size // 2), n, size, settings) for size, n in channels.items())

    @property
    def device(self) -> torch.device:
        return self.constant.device

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        return self.mapping(z, c)[:, None].expand(-1, self.layers, -1)

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        styles, layer = w.unbind(1), 0
        x = self.constant.to(self.dtype).expand(w.shape[0], -1, -1, -1)
        image = None
        for block in self.blocks:
            assert isinstance(block, Block)
            for conv in block.convs:
                x = conv(x, styles[layer], noise)
                layer += 1
            # A block's RGB output shares its w with the next block's first convolution.
            rgb = block.to_rgb(x, styles[layer])
            image = rgb if image is None else UPSAMPLE(image) + rgb
        assert image is not None
        return image
