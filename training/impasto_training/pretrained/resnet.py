"""Features from timm's ImageNet ResNets (Wightman et al. 2021, "ResNet strikes back")."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.pretrained.imagenet import ImageNetFeatures


class ResNet:
    """The first `stages` of a frozen ResNet, of four in all. `weights` is a local copy of its model.safetensors."""

    def __init__(
        self,
        name: Literal["resnet18", "resnet50"],
        weights: str | None,
        stages: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        # Level 0 is the stem, so stage n is level n.
        levels = range(1, stages + 1)
        self._features = ImageNetFeatures(
            f"{name}.a1_in1k", levels, weights=weights, setting="`weights`", device=device, dtype=dtype
        )

    def __call__(self, images: Tensor, size: int) -> list[Tensor]:
        """Return each stage's output, for images [N, 3, H, W] from -1 to 1 that are first resized to `size`."""
        height = images.shape[2]
        if size != height:
            images = F.interpolate(images, size, mode="bilinear", antialias=size < height)
        return self._features(images)
