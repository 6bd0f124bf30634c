"""LPIPS, a perceptual distance between pictures (Zhang et al. 2018)."""

from importlib.metadata import distribution
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.hardware import choose_dtype
from impasto_training.pretrained.imagenet import ImageNetFeatures

VGG16 = "vgg16.tv_in1k"
# LPIPS reads the last activation of each of VGG16's five stages.
LEVELS = range(5)
MAX_SIZE = 256
EPSILON = 1e-10


class Lpips:
    """LPIPS with the authors' channel weights on VGG16. `weights` is a local copy of VGG16's model.safetensors.

    The distance between two batches is `lpips.distance(lpips(a), lpips(b))`. It takes two steps so that the features
    of a target can be computed once and compared many times.
    """

    def __init__(self, device: torch.device, weights: Path | None = None) -> None:
        self._vgg = ImageNetFeatures(
            VGG16,
            LEVELS,
            weights=weights,
            setting="--vgg or evaluate.copies.vgg",
            device=device,
            dtype=choose_dtype("auto", device),
        )
        self._channel_scales = _load_channel_scales(device)

    def __call__(self, images: Tensor) -> list[Tensor]:
        """Return the weighted unit features at each level, in float32, for images [N, 3, H, W] from -1 to 1."""
        if images.shape[2] > MAX_SIZE:
            images = F.adaptive_avg_pool2d(images, MAX_SIZE)
        weighted = []
        for activations, scales in zip(self._vgg(images), self._channel_scales, strict=True):
            features = activations.float()
            inverse_norm = (features.square().sum(dim=1, keepdim=True) + EPSILON).rsqrt()
            weighted.append(features * inverse_norm * scales)
        return weighted

    @staticmethod
    def distance(a: list[Tensor], b: list[Tensor]) -> Tensor:
        """Return the distances [N] between the features of two batches (equation 1)."""
        by_level = [(x - y).square().sum(dim=1).mean(dim=(1, 2)) for x, y in zip(a, b, strict=True)]
        return torch.stack(by_level).sum(dim=0)


def _load_channel_scales(device: torch.device) -> list[Tensor]:
    """Return the w of equation 1 at each level, [1, channels, 1, 1], from the file in the authors' package."""
    path = distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")
    heads = torch.load(str(path), device, weights_only=True)
    # The authors weight the squared differences, whereas we scale the features before they are compared.
    return [heads[f"lin{level}.model.1.weight"].sqrt() for level in LEVELS]
