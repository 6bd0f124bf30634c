"""StyleGAN2's generator (Karras et al. 2020, "Analyzing and Improving the Image Quality of StyleGAN")."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior
from impasto_training.models.layers import BINOMIAL, GAIN, NHWC, SLOPE, Dense, Mapping, cast, conv_weight
from impasto_training.ops import Resample, bias_act, conv2d, layer, prepack_weight
from impasto_training.ops.layer_spec import BLUR_FIRST, STYLED, TO_RGB, LayerOperands, LayerSpec
from impasto_training.settings import NetworkSettings

UPSAMPLE = Resample.of(BINOMIAL, (2, 1, 2, 1), up=2, gain=4)


class StyledConv(nn.Module):
    """Equations 1 to 3, applied to the activations so that the batch shares one weight."""

    noise: Tensor

    def __init__(self, inputs: int, outputs: int, size: int, up: bool, settings: NetworkSettings) -> None:
        super().__init__()
        self.up, self.clamp = up, settings.clamp or math.inf
        self.affine = Dense(settings.w_dim, inputs, bias=1)
        self.weight = conv_weight(inputs, outputs, 3)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.strength = nn.Parameter(torch.zeros([]))
        self.register_buffer("noise", torch.randn(1, 1, size, size))
        self.frozen: tuple[Tensor, float, Tensor] | None = None

    def prepare(self, dtype: torch.dtype) -> tuple[Tensor, float, Tensor]:
        """What depends on the weight alone: `cast` of it, and its squares summed over the taps."""
        weight, shrunk = cast(self.weight.transpose(0, 1) if self.up else self.weight, dtype)
        return weight, shrunk, self.weight.square().permute(0, 2, 3, 1).sum((1, 2))

    def forward(
        self, x: Tensor, style: Tensor, next_style: Tensor | None, colours: Tensor | None, noise: Noise
    ) -> tuple[Tensor, Tensor]:
        """From x, already times `style`: the activation times `next_style`, and the activation times `colours`."""
        weight, shrunk, squares = self.frozen or self.prepare(x.dtype)
        demodulation = (style.square() @ squares.t() + 1e-8).rsqrt()
        x = conv2d(x, weight, stride=2, transposed=True) if self.up else conv2d(x, weight, padding=1)
        field = self.noise if noise == "const" else None
        if isinstance(noise, torch.Generator):
            field = torch.randn(x.shape[0], *self.noise.shape[1:], generator=noise, device=x.device)
        strength = None if field is None else self.strength
        features = STYLED | (BLUR_FIRST if self.up else TO_RGB)
        return layer(
            LayerOperands(x, self.bias, demodulation, field, strength, next_style, matrix=colours),
            LayerSpec(features, SLOPE, GAIN, self.clamp, input_gain=shrunk * (4 if self.up else 1), pad=1),
        )


class ToRgb(nn.Module):
    """A modulated 1 x 1 convolution without demodulation: one small matrix per sample."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.clamp = settings.clamp
        self.affine = Dense(settings.w_dim, inputs, bias=1)
        self.weight = nn.Parameter(torch.randn(3, inputs))
        self.bias = nn.Parameter(torch.zeros(3))

    def matrices(self, w: Tensor) -> Tensor:
        return self.affine(w, gain=self.weight.shape[1] ** -0.5)[:, None] * self.weight

    def forward(self, rgb: Tensor, smaller: Tensor | None) -> Tensor:
        rgb = bias_act(rgb, self.bias, clamp=self.clamp)
        return rgb if smaller is None else UPSAMPLE(smaller, addend=rgb)


class Block(nn.Module):
    """One resolution. The first has no upsampling convolution."""

    def __init__(self, inputs: int | None, outputs: int, size: int, settings: NetworkSettings) -> None:
        super().__init__()
        up = [] if inputs is None else [StyledConv(inputs, outputs, size, True, settings)]
        self.convs = nn.ModuleList([*up, StyledConv(outputs, outputs, size, False, settings)])
        self.to_rgb = ToRgb(outputs, settings)


class StyleGan(nn.Module):
    """The skip generator, conditional as in StyleGAN2-ADA. Convolutions compute in `dtype`."""

    w_slope = SLOPE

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

    def freeze(self, dtype: torch.dtype) -> None:
        """The weights will no longer change or move, so what depends on them alone is computed once."""
        self.requires_grad_(False)
        self.dtype = dtype
        for conv in self.modules():
            if isinstance(conv, StyledConv):
                weight, shrunk, squares = conv.prepare(dtype)
                conv.frozen = weight if conv.up else prepack_weight(weight, conv.noise.shape[2]), shrunk, squares

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        ws, image = w.unbind(1), None
        convs: list[tuple[Any, Any]] = [(conv, block.to_rgb) for block in self.blocks for conv in block.convs]  # type: ignore[union-attr]
        styles = [conv.affine(each) for (conv, _), each in zip(convs, ws, strict=False)]
        x = (self.constant * styles[0][:, :, None, None]).to(self.dtype, memory_format=NHWC)
        for i, ((conv, to_rgb), next_style) in enumerate(zip(convs, [*styles[1:], None], strict=True)):
            # A block's RGB output shares its w with the next block's first convolution.
            x, rgb = conv(x, styles[i], next_style, None if conv.up else to_rgb.matrices(ws[i + 1]), noise)
            image = image if conv.up else to_rgb(rgb, image)
        assert image is not None
        return image
