"""timm's ImageNet ResNets (Wightman et al. 2021), frozen, with batch norm folded into the convolutions."""

from typing import Literal

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from impasto_core.errors import ImpastoError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}


class ResNet:
    """Its first `stages`. It is no nn.Module, so that no checkpoint holds it. `weights` is a local copy."""

    def __init__(
        self,
        name: Literal["resnet18", "resnet50"],
        weights: str | None,
        stages: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        from huggingface_hub import hf_hub_download

        self.dtype, self._blocks, self._depth = dtype, BLOCKS[name][:stages], 2 if name == "resnet18" else 3
        repository = f"timm/{name}.a1_in1k"
        try:
            stored = load_file(weights or hf_hub_download(repository, "model.safetensors"))
            self._convs = {key: _folded(stored, key, device, dtype) for key in self._names()}
        except (OSError, SafetensorError, KeyError) as error:
            raise ImpastoError(
                f"The weights of {name} could not be loaded: {str(error).strip().splitlines()[0]} "
                f"Check the network, or set `weights` to a local copy of {repository}'s model.safetensors."
            ) from None
        mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device)[:, :, None, None]
        self._scale, self._offset = 0.5 / deviation, (0.5 - mean) / deviation

    def _names(self) -> list[str]:
        names = ["conv1"]
        for stage, count in enumerate(self._blocks, 1):
            names += [f"layer{stage}.{block}.conv{i + 1}" for block in range(count) for i in range(self._depth)]
            names += [f"layer{stage}.0.downsample.0"] * (stage > 1 or self._depth == 3)
        return names

    def _conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight, bias = self._convs[name]
        return F.conv2d(x, weight, bias, stride, weight.shape[2] // 2)

    def __call__(self, images: Tensor, size: int) -> list[Tensor]:
        """Each stage's output, for images [N, 3, H, W] from -1 to 1 that are first resized to `size`."""
        if size != images.shape[2]:
            images = F.interpolate(images, size, mode="bilinear", antialias=size < images.shape[2])
        x = torch.addcmul(self._offset, images, self._scale).to(self.dtype, memory_format=torch.channels_last)
        x, outputs = F.max_pool2d(self._conv("conv1", x, 2).relu_(), 3, 2, 1), []
        for stage, count in enumerate(self._blocks, 1):
            for block in range(count):
                name, stride, y = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1, x
                for i in range(1, self._depth + 1):
                    y = self._conv(f"{name}.conv{i}", y.relu_() if i > 1 else y, stride if i == self._depth - 1 else 1)
                shortcut = f"{name}.downsample.0"
                x = y.add_(self._conv(shortcut, x, stride) if shortcut in self._convs else x).relu_()
            outputs.append(x)
        return outputs


def _folded(stored: dict[str, Tensor], name: str, device: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    scale = stored[f"{norm}.weight"] * (stored[f"{norm}.running_var"] + 1e-5).rsqrt()
    weight, bias = (
        stored[f"{name}.weight"] * scale[:, None, None, None],
        stored[f"{norm}.bias"] - scale * stored[f"{norm}.running_mean"],
    )
    return weight.to(device, dtype, memory_format=torch.channels_last), bias.to(device, dtype)
