"""LPIPS (Zhang et al. 2018): the authors' linear heads, from their package, on timm's copy of VGG16."""

from importlib.metadata import distribution
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from impasto_core.errors import ImpastoError
from impasto_training.hardware import choose_dtype
from impasto_training.pretrained.resnet import IMAGENET_MEAN, IMAGENET_STD

VGG16 = "timm/vgg16.tv_in1k"
STAGES = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
MAX_SIZE = 256


class Lpips(nn.Module):
    """`distance(self(a), self(b))` for images [N, 3, H, W] from -1 to 1. `weights` is a local model.safetensors."""

    def __init__(self, device: torch.device, weights: Path | None = None) -> None:
        super().__init__()
        self.features, self._taps, inputs = nn.Sequential(), [], 3
        for stage in STAGES:
            for width in stage:
                self.features.extend([nn.Conv2d(inputs, width, 3, padding=1, device="meta"), nn.ReLU(inplace=True)])
                inputs = width
            self._taps.append(len(self.features) - 1)
            self.features.append(nn.MaxPool2d(2))
        vgg = _vgg_weights(weights)
        self.load_state_dict({name: vgg[name] for name in self.state_dict()}, assign=True)
        self.dtype = choose_dtype("auto", device)
        self.features.to(device, self.dtype, memory_format=torch.channels_last).requires_grad_(False)  # type: ignore[call-overload]
        heads = torch.load(
            str(distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")), device, weights_only=True
        )
        self._heads = [heads[f"lin{i}.model.1.weight"].sqrt() for i in range(len(STAGES))]
        self._mean, self._std = (torch.tensor(v, device=device)[:, None, None] for v in (IMAGENET_MEAN, IMAGENET_STD))

    def forward(self, images: Tensor) -> list[Tensor]:
        if images.shape[2] > MAX_SIZE:
            images = F.adaptive_avg_pool2d(images, MAX_SIZE)
        x = (((images + 1) / 2 - self._mean) / self._std).to(self.dtype, memory_format=torch.channels_last)
        taps = []
        for number, layer in enumerate(self.features[:-1]):
            x = layer(x)
            taps += [x.float()] if number in self._taps else []
        unit = (tap * (tap.square().sum(dim=1, keepdim=True) + 1e-10).rsqrt() for tap in taps)
        return [tap * head for tap, head in zip(unit, self._heads, strict=True)]

    @staticmethod
    def distance(a: list[Tensor], b: list[Tensor]) -> Tensor:
        """Equation 1, [N]."""
        return torch.stack([(x - y).square().sum(dim=1).mean(dim=(1, 2)) for x, y in zip(a, b, strict=True)]).sum(dim=0)


def _vgg_weights(path: Path | None) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download

    try:
        return load_file(path or hf_hub_download(VGG16, "model.safetensors"))
    except (OSError, SafetensorError) as error:
        raise ImpastoError(
            f"VGG16's weights could not be loaded: {str(error).strip().splitlines()[0]} "
            f"Check the network, or give a local copy of {VGG16}'s model.safetensors with --vgg or evaluate.copies.vgg."
        ) from None
