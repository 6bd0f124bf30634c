"""The residual networks of iWGAN (Gulrajani et al. 2017), conditioned by layer (LC) or by a classifier (AC).

Throughout, `labels` is the width of the condition that each layer reads under LC, and `classes` is the width that
batch norm and the classifier use under AC. One of the two is always zero.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior
from impasto_training.models.labelled import LabelledConv, LabelledLinear, OneLayerGenerator, glorot_deviation
from impasto_training.models.layers import NHWC
from impasto_training.ops import Resample, bias_act

NEAREST_UPSAMPLE = Resample.of([[1, 1], [1, 1]], (1, 0, 1, 0), up=2)
MEAN_POOL = Resample.of([[0.25, 0.25], [0.25, 0.25]], (0, 0, 0, 0), down=2)


def _relu(x: Tensor) -> Tensor:
    return bias_act(x, slope=0.0)


def _shortcut(inputs: int, outputs: int) -> LabelledConv:
    """Make a block's 1 x 1 shortcut, which never reads the label."""
    return LabelledConv(inputs, labels=0, outputs=outputs, size=1, deviation=glorot_deviation(inputs, outputs))


class ClassNorm(nn.Module):
    """Batch norm whose scale and offset depend on the class. Both are `c @ table`, so that labels blend."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.table = nn.Parameter(torch.zeros(classes, 2 * channels)) if classes else None

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        """Normalise x [N, C, H, W] under the conditions c [N, classes]."""
        if self.table is None:
            return self.norm(x)
        scale, offset = (c @ self.table).to(x.dtype)[:, :, None, None].chunk(2, dim=1)
        return torch.addcmul(offset, self.norm(x), 1 + scale)


class UpBlock(nn.Module):
    """A residual block of the generator, which doubles the resolution."""

    def __init__(self, inputs: int, outputs: int, labels: int, classes: int) -> None:
        super().__init__()
        self.norm1 = ClassNorm(inputs, classes)
        self.conv1 = LabelledConv(inputs, labels, outputs, size=3)
        self.norm2 = ClassNorm(outputs, classes)
        self.conv2 = LabelledConv(outputs, labels, outputs, size=3)
        self.shortcut = _shortcut(inputs, outputs)

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        """Map x [N, inputs, H, W] to [N, outputs, 2 H, 2 W]."""
        y = self.conv1(NEAREST_UPSAMPLE(_relu(self.norm1(x, c))), c)
        # A 1 x 1 convolution commutes with resampling, so it runs on the smaller side.
        shortcut = self.shortcut(x, c)
        y = self.conv2(_relu(self.norm2(y, c)), c)
        return NEAREST_UPSAMPLE(shortcut, addend=y)


class IwganGenerator(OneLayerGenerator):
    """iWGAN's generator for 32 or 64 px. `by_layer` chooses LC, and otherwise it is conditioned as in AC."""

    def __init__(self, schema: Schema, resolution: int, z_dim: int, width: int, by_layer: bool) -> None:
        super().__init__(schema, resolution, Prior(z_dim))
        labels = schema.width if by_layer else 0
        classes = 0 if by_layer else schema.width
        multiples = (1, 1, 1, 1) if resolution == 32 else (8, 8, 4, 2, 1)
        widths = [width * multiple for multiple in multiples]
        self.linear = LabelledLinear(z_dim, labels, 4 * 4 * widths[0])
        self.blocks = nn.ModuleList(UpBlock(inputs, outputs, labels, classes) for inputs, outputs in pairwise(widths))
        self.norm = nn.BatchNorm2d(width)
        self.to_rgb = LabelledConv(width, labels, 3, size=3, deviation=glorot_deviation(width + labels, 3, size=3))

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        """Turn w into images. The network has no noise inputs."""
        z, c = self.split(w)
        x = self.linear(z, c).view(w.shape[0], 4, 4, -1)
        x = x.permute(0, 3, 1, 2).to(self.dtype)
        for block in self.blocks:
            x = block(x, c)
        return self.to_rgb(_relu(self.norm(x)), c).float().tanh()


class CriticBlock(nn.Module):
    """A residual block of the critic. `down` halves the resolution, and `normed` adds Gulrajani's layer norm."""

    def __init__(self, inputs: int, outputs: int, labels: int, down: bool, normed: bool = False) -> None:
        super().__init__()
        # A block that reads the picture itself widens at once, and has no opening ReLU.
        self.reads_picture = inputs == 3
        middle = outputs if self.reads_picture else inputs
        self.norm1 = nn.GroupNorm(1, inputs) if normed else None
        self.norm2 = nn.GroupNorm(1, middle) if normed else None
        self.conv1 = LabelledConv(inputs, labels, middle, size=3)
        self.conv2 = LabelledConv(middle, labels, outputs, size=3)
        self.shortcut = _shortcut(inputs, outputs) if down else None

    def forward(self, x: Tensor, c: Tensor) -> Tensor:
        """Map x [N, inputs, H, W] to `outputs` channels."""
        y = x if self.reads_picture else _norm_and_relu(self.norm1, x)
        y = self.conv1(y, c)
        y = self.conv2(_norm_and_relu(self.norm2, y), c)
        if self.shortcut is None:
            return x + y
        return MEAN_POOL(y, addend=self.shortcut(MEAN_POOL(x), c))


def _norm_and_relu(norm: nn.Module | None, x: Tensor) -> Tensor:
    """Apply the layer norm, if there is one, in float32, and then a ReLU."""
    if norm is not None:
        x = norm(x.float()).to(x.dtype, memory_format=NHWC)
    return _relu(x)


class Critic(nn.Module):
    """iWGAN's critic for 32 or 64 px. Its convolutions compute in `dtype`. Under AC it also classifies."""

    def __init__(self, schema: Schema, resolution: int, width: int, by_layer: bool) -> None:
        super().__init__()
        self.dtype = torch.float32
        labels = schema.width if by_layer else 0
        classes = 0 if by_layer else schema.width
        if resolution == 32:
            self.from_rgb = None
            blocks = [
                CriticBlock(3, width, labels, down=True),
                CriticBlock(width, width, labels, down=True),
                CriticBlock(width, width, labels, down=False),
                CriticBlock(width, width, labels, down=False),
            ]
            features = width
        else:
            deviation = glorot_deviation(3 + labels, width, size=3)
            self.from_rgb = LabelledConv(3, labels, width, size=3, deviation=deviation)
            widths = [width * multiple for multiple in (1, 2, 4, 8, 8)]
            blocks = [
                CriticBlock(inputs, outputs, labels, down=True, normed=True) for inputs, outputs in pairwise(widths)
            ]
            features = 4 * 4 * widths[-1]
        self.blocks = nn.ModuleList(blocks)
        self.score = LabelledLinear(features, labels, outputs=1)
        self.classify = LabelledLinear(features, labels=0, outputs=classes) if classes else None

    def forward(self, images: Tensor, c: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return scores [N] for images [N, 3, H, W], and under AC also the classifier's logits [N, schema.width]."""
        x = images.to(self.dtype, memory_format=NHWC)
        if self.from_rgb is not None:
            x = self.from_rgb(x, c)
        for block in self.blocks:
            x = block(x, c)

        # The 32 px critic pools its last features, and the 64 px critic reads all of them.
        is_pooled = self.from_rgb is None
        features = _relu(x).float().mean(dim=(2, 3)) if is_pooled else x.permute(0, 2, 3, 1).flatten(1)
        scores = self.score(features, c)[:, 0]
        class_logits = None if self.classify is None else self.classify(features, c)
        return scores, class_logits
