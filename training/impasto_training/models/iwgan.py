"""The residual networks of iWGAN (Gulrajani et al. 2017), conditioned by layer (LC) or by a classifier (AC)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior
from impasto_training.models.labelled import LabelledConv, LabelledLinear, OneLayerGenerator
from impasto_training.models.layers import NHWC
from impasto_training.ops import Resample, bias_act

NEAREST = Resample.of([[1, 1], [1, 1]], (1, 0, 1, 0), up=2)
MEAN = Resample.of([[0.25, 0.25], [0.25, 0.25]], (0, 0, 0, 0), down=2)


def _relu(x: Tensor) -> Tensor:
    return bias_act(x, slope=0.0)


class ClassNorm(nn.Module):
    """Batch norm whose scale and offset follow `classes` labels. Both are `c @ table`, so labels blend."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.table = nn.Parameter(torch.zeros(classes, 2 * channels)) if classes else None

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        if self.table is None:
            return self.norm(x)
        scale, offset = (c @ self.table).to(x.dtype)[:, :, None, None].chunk(2, dim=1)
        return torch.addcmul(offset, self.norm(x), 1 + scale)


def _shortcut(inputs: int, outputs: int) -> LabelledConv:
    return LabelledConv(inputs, 0, outputs, 1, deviation=(2 / (inputs + outputs)) ** 0.5)


class UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, labels: int, classes: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = ClassNorm(inputs, classes), LabelledConv(inputs, labels, outputs, 3)
        self.norm2, self.conv2 = ClassNorm(outputs, classes), LabelledConv(outputs, labels, outputs, 3)
        self.shortcut = _shortcut(inputs, outputs)

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        y = self.conv1(NEAREST(_relu(self.norm1(x, c))), c)
        # A 1 x 1 convolution commutes with resampling, so it runs on the smaller side.
        return NEAREST(self.shortcut(x, c), addend=self.conv2(_relu(self.norm2(y, c)), c))


class IwganGenerator(OneLayerGenerator):
    def __init__(self, schema: Schema, resolution: int, z_dim: int, width: int, by_layer: bool) -> None:
        super().__init__(schema, resolution, Prior(z_dim))
        labels, classes = (schema.width, 0) if by_layer else (0, schema.width)
        widths = [width * multiple for multiple in ((1, 1, 1, 1) if resolution == 32 else (8, 8, 4, 2, 1))]
        self.linear = LabelledLinear(z_dim, labels, 16 * widths[0])
        self.blocks = nn.ModuleList(UpBlock(a, b, labels, classes) for a, b in pairwise(widths))
        self.norm = nn.BatchNorm2d(width)
        self.to_rgb = LabelledConv(width, labels, 3, 3, deviation=(2 / (9 * (width + labels + 3))) ** 0.5)

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        z, c = self.split(w)
        x = self.linear(z, c).view(w.shape[0], 4, 4, -1).permute(0, 3, 1, 2).to(self.dtype)
        for block in self.blocks:
            x = block(x, c)
        return self.to_rgb(_relu(self.norm(x)), c).float().tanh()


class CriticBlock(nn.Module):
    """A block on the picture itself has no opening ReLU. `normed` is Gulrajani's layer norm."""

    def __init__(self, inputs: int, outputs: int, labels: int, down: bool, normed: bool = False) -> None:
        super().__init__()
        self.is_first, middle = inputs == 3, outputs if inputs == 3 else inputs
        self.norm1, self.norm2 = (nn.GroupNorm(1, each) if normed else nn.Identity() for each in (inputs, middle))
        self.conv1, self.conv2 = LabelledConv(inputs, labels, middle, 3), LabelledConv(middle, labels, outputs, 3)
        self.shortcut = _shortcut(inputs, outputs) if down else None

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        y = self.conv1(x if self.is_first else _relu(_exactly(self.norm1, x)), c)
        y = self.conv2(_relu(_exactly(self.norm2, y)), c)
        return x + y if self.shortcut is None else MEAN(y, addend=self.shortcut(MEAN(x), c))


def _exactly(norm: nn.Module, x: Tensor) -> Tensor:
    return x if isinstance(norm, nn.Identity) else norm(x.float()).to(x.dtype, memory_format=NHWC)


class Critic(nn.Module):
    def __init__(self, schema: Schema, resolution: int, width: int, by_layer: bool) -> None:
        super().__init__()
        labels, classes = (schema.width, 0) if by_layer else (0, schema.width)
        self.dtype, self.from_rgb = torch.float32, None
        if resolution == 32:
            blocks = [CriticBlock(width if i else 3, width, labels, down=i < 2) for i in range(4)]
        else:
            self.from_rgb = LabelledConv(3, labels, width, 3, deviation=(2 / (9 * (3 + labels + width))) ** 0.5)
            blocks = [CriticBlock(a * width, b * width, labels, True, True) for a, b in pairwise((1, 2, 4, 8, 8))]
        features = width if resolution == 32 else 16 * 8 * width
        self.blocks = nn.ModuleList(blocks)
        self.score = LabelledLinear(features, labels, 1)
        self.classify = LabelledLinear(features, 0, classes) if classes else None

    def forward(self, images: Tensor, c: Tensor) -> tuple[Tensor, Tensor | None]:
        """Scores [N], and for AC the logits [N, schema.width]."""
        x = images.to(self.dtype, memory_format=NHWC)
        x = x if self.from_rgb is None else self.from_rgb(x, c)
        for block in self.blocks:
            x = block(x, c)
        x = _relu(x).float().mean(dim=(2, 3)) if self.from_rgb is None else x.permute(0, 2, 3, 1).flatten(1)
        return self.score(x, c)[:, 0], None if self.classify is None else self.classify(x, c)
