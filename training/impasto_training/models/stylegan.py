"""StyleGAN2's generator (Karras et al. 2020, "Analyzing and Improving the Image Quality of StyleGAN")."""

import math
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior
from impasto_training.models.base import GeneratorNetwork
from impasto_training.models.layers import BINOMIAL, GAIN, NHWC, SLOPE, Dense, Mapping, cast_weight, conv_weight
from impasto_training.models.modulation import Modulation, StyleLayer, modulate_each, modulate_together
from impasto_training.models.sizes import NetworkSettings
from impasto_training.ops import Resample, conv2d, layer, prepack_weight
from impasto_training.ops.layer_spec import BLUR_FIRST, STYLED, TO_RGB, LayerOperands, LayerSpec

# Doubling the side puts three zeros beside each pixel, and this gain makes up for them.
UPSAMPLE_GAIN = 4
UPSAMPLE = Resample.of(BINOMIAL, (2, 1, 2, 1), up=2, gain=UPSAMPLE_GAIN)


class PreparedWeight(NamedTuple):
    """What a styled convolution computes from its weight alone.

    `weight` and `gain` come from `cast_weight`. `squares` [outputs, inputs] sums the squared weight over its taps.
    """

    weight: Tensor
    gain: float
    squares: Tensor


class _PrepareWeight(torch.autograd.Function):
    """Makes the fields of a `PreparedWeight`. Its gradient is one pass over the weight instead of five."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, dtype: torch.dtype, transposed: bool) -> tuple[Tensor, float, Tensor]:
        converted, ctx.gain = cast_weight(weight.transpose(0, 1) if transposed else weight, dtype)
        squares = weight.square().permute(0, 2, 3, 1).sum((1, 2))
        ctx.transposed = transposed
        ctx.save_for_backward(weight)
        return converted, ctx.gain, squares

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor, None, None]:
        dconverted, _, dsquares = gradients
        (weight,) = ctx.saved_tensors
        if ctx.transposed:
            dconverted = dconverted.transpose(0, 1)
        if ctx.gain != 1:
            dconverted = dconverted.to(weight.dtype) / ctx.gain
        # With `out`, the gradient has the weight's memory order, which the optimiser needs.
        dweight = torch.addcmul(dconverted, weight, dsquares[:, :, None, None], value=2, out=torch.empty_like(weight))
        return dweight, None, None


class StyledConv(nn.Module):
    """A modulated and demodulated 3 x 3 convolution (equations 1 to 3), with noise, bias and leaky ReLU.

    The styles scale the activations and not the weight, so that the whole batch shares one weight.
    `side` is the resolution of the output, which with `up` is twice that of the input.
    """

    noise: Tensor

    def __init__(self, inputs: int, outputs: int, side: int, up: bool, settings: NetworkSettings) -> None:
        super().__init__()
        self.up = up
        self.clamp = settings.clamp or math.inf
        self.affine = Dense(settings.w_dim, inputs, bias=1)
        self.weight = conv_weight(inputs, outputs, 3)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.strength = nn.Parameter(torch.zeros([]))
        self.register_buffer("noise", torch.randn(1, 1, side, side))
        self._frozen: PreparedWeight | None = None

    @property
    def is_frozen(self) -> bool:
        """Whether `freeze` has been called."""
        return self._frozen is not None

    def _prepare(self, dtype: torch.dtype) -> PreparedWeight:
        return PreparedWeight(*_PrepareWeight.apply(self.weight, dtype, self.up))

    def prepared_weight(self, dtype: torch.dtype) -> PreparedWeight:
        """Return what depends on the weight alone, for activations of `dtype`."""
        return self._frozen or self._prepare(dtype)

    def freeze(self, dtype: torch.dtype) -> None:
        """Compute once what depends on the weight alone. The weight must not change afterwards."""
        prepared = self._prepare(dtype)
        if not self.up:
            prepared = prepared._replace(weight=prepack_weight(prepared.weight, self.noise.shape[2]))
        self._frozen = prepared

    def noise_field(self, noise: Noise, batch: int) -> Tensor | None:
        """Return this layer's noise [batch or 1, 1, H, W]: drawn from a generator, constant, or none."""
        if isinstance(noise, torch.Generator):
            return torch.randn(batch, *self.noise.shape[1:], generator=noise, device=self.noise.device)
        return self.noise if noise == "const" else None

    def forward(
        self,
        x: Tensor,
        prepared: PreparedWeight,
        demodulation: Tensor,
        next_style: Tensor | None,
        rgb_matrices: Tensor | None,
        noise_field: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        """Convolve x [N, inputs, H, W], which is already multiplied by this layer's style.

        The kernel that applies the activation also does the first step of both layers that read it. The results are
        therefore the activation times `next_style` [N, outputs], and the activation times `rgb_matrices`
        [N, 3, outputs]. An upsampling layer has no RGB output.
        """
        if self.up:
            x = conv2d(x, prepared.weight, stride=2, transposed=True)
            features = STYLED | BLUR_FIRST
            input_gain = prepared.gain * UPSAMPLE_GAIN
        else:
            x = conv2d(x, prepared.weight, padding=1)
            features = STYLED | TO_RGB
            input_gain = prepared.gain
        operands = LayerOperands(
            x,
            bias=self.bias,
            scale=demodulation,
            noise=noise_field,
            strength=None if noise_field is None else self.strength,
            next_scale=next_style,
            matrix=rgb_matrices,
        )
        spec = LayerSpec(features=features, slope=SLOPE, gain=GAIN, clamp=self.clamp, input_gain=input_gain, pad=1)
        return layer(operands, spec)


class ToRgb(nn.Module):
    """A modulated 1 x 1 convolution to RGB without demodulation, which is one small matrix for each sample."""

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.spec = LayerSpec(clamp=settings.clamp or math.inf)
        # The weight's equalised learning rate is applied to the style, which is smaller.
        self.style_gain = inputs**-0.5
        self.affine = Dense(settings.w_dim, inputs, bias=1)
        self.weight = nn.Parameter(torch.randn(3, inputs))
        self.bias = nn.Parameter(torch.zeros(3))

    def matrices(self, style: Tensor) -> Tensor:
        """Return the matrices [N, 3, inputs] for a style [N, inputs]. The styled convolution before applies them."""
        return style[:, None] * self.weight

    def forward(self, rgb: Tensor, smaller_image: Tensor | None) -> Tensor:
        """Add the bias to this block's `rgb`, and add that to the upsampled image of the block before."""
        rgb, _ = layer(LayerOperands(rgb, bias=self.bias), self.spec)
        return rgb if smaller_image is None else UPSAMPLE(smaller_image, addend=rgb)


class Block(nn.Module):
    """The layers of one resolution. The first block has no `inputs`, and no upsampling convolution."""

    def __init__(self, inputs: int | None, outputs: int, side: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.convs = nn.ModuleList()
        if inputs is not None:
            self.convs.append(StyledConv(inputs, outputs, side, up=True, settings=settings))
        self.convs.append(StyledConv(outputs, outputs, side, up=False, settings=settings))
        self.to_rgb = ToRgb(outputs, settings)


class StyleGan(GeneratorNetwork):
    """StyleGAN2's skip generator, conditional as in StyleGAN2-ADA. Its w has `layers` rows, two for each block."""

    w_slope = SLOPE

    def __init__(self, settings: NetworkSettings, schema: Schema, resolution: int) -> None:
        super().__init__(schema, resolution, Prior(settings.z_dim))
        self.settings = settings.sized(resolution)
        channels = settings.channels(resolution)
        self.layers = 2 * len(channels)
        self.mapping = Mapping(settings.z_dim, schema.width, settings.w_dim, settings.mapping_layers)
        self.constant = nn.Parameter(torch.randn(channels[4], 4, 4))
        self.blocks = nn.ModuleList(
            Block(channels.get(side // 2), outputs, side, settings) for side, outputs in channels.items()
        )

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        """Map z and c to w [N, layers, w_dim], which is the same in every layer."""
        return self.mapping(z, c)[:, None].expand(-1, self.layers, -1)

    def start(self, w: Tensor) -> Tensor:
        """Return the features [N or 1, C, 4, 4] that synthesis starts from, given the first layer's w [N, w_dim].

        StyleGAN2 starts every picture from the same learnt constant.
        """
        return self.constant[None]

    def noise_fields(self, w: Tensor, noise: Noise) -> list[Tensor | None]:
        """Return the noise [N or 1, 1, H, W] that each convolution adds, in order, given w [N, layers, w_dim]."""
        return [conv.noise_field(noise, batch=w.shape[0]) for conv, _ in self._convs()]

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        """Turn w [N, layers, w_dim] into images. Each block adds its RGB output to the upsampled image so far."""
        convs = self._convs()
        weights = [conv.prepared_weight(self.dtype) for conv, _ in convs]
        styles, demodulations = self._modulate(w, weights)
        next_styles = [*styles[1 : len(convs)], None]
        noise_fields = self.noise_fields(w, noise)
        rgb_styles = iter(styles[len(convs) :])

        x = self.start(w[:, 0]) * styles[0][:, :, None, None]
        x = x.to(self.dtype, memory_format=NHWC)
        image = None
        for index, (conv, to_rgb) in enumerate(convs):
            rgb_matrices = None if conv.up else to_rgb.matrices(next(rgb_styles))
            x, rgb = conv(
                x, weights[index], demodulations[index], next_styles[index], rgb_matrices, noise_fields[index]
            )
            if not conv.up:
                image = to_rgb(rgb, image)
        assert image is not None
        return image

    def _modulate(self, w: Tensor, weights: list[PreparedWeight]) -> Modulation:
        """Return the styles of the convolutions followed by those of the RGB outputs, and the demodulations."""
        convs = self._convs()
        layers = [StyleLayer(conv.affine, w_row=index) for index, (conv, _) in enumerate(convs)]
        for index, (conv, to_rgb) in enumerate(convs):
            if not conv.up:
                # A block's RGB output shares its w with the next block's first convolution.
                layers.append(StyleLayer(to_rgb.affine, w_row=index + 1, gain=to_rgb.style_gain))
        # A stored model often draws one picture at a time, and then the copy of the weights would not pay.
        first_conv, _ = convs[0]
        modulate = modulate_each if first_conv.is_frozen else modulate_together
        return modulate(layers, [weight.squares for weight in weights], w)

    def freeze(self, dtype: torch.dtype) -> None:
        """Prepare the network for generating in `dtype`, and compute once what depends on the weights alone."""
        super().freeze(dtype)
        for conv, _ in self._convs():
            conv.freeze(dtype)

    def _convs(self) -> list[tuple[StyledConv, ToRgb]]:
        """List the convolutions in order, each with the RGB output of its block."""
        blocks = cast(list[Block], self.blocks)
        return [(cast(StyledConv, conv), block.to_rgb) for block in blocks for conv in block.convs]
