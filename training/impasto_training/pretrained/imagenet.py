"""Fetching and freezing one of timm's ImageNet classifiers, to read features from it."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from impasto_core.pretrained import loading_pretrained

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class ImageNetFeatures:
    """The early part of a frozen ImageNet classifier, which returns the feature maps at several levels.

    `name` is timm's name for the architecture and its weights, such as `resnet18.a1_in1k`. `weights` is a local copy
    of that repository's model.safetensors, and `setting` is the key or flag that gives it. `levels` are timm's
    `out_indices`; layers after the last of them are dropped.

    This is not an `nn.Module`, which keeps its weights out of checkpoints. Gradients still flow to its input.
    """

    def __init__(
        self,
        name: str,
        levels: Sequence[int],
        *,
        weights: str | Path | None,
        setting: str,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        # timm takes half a second to import, so only a command that needs one of its networks pays for it.
        from timm.models import FeatureListNet

        classifier = _load_classifier(name, weights, setting)
        # VGG's levels lie within one nn.Sequential, whereas each level of a ResNet is a whole one.
        network = FeatureListNet(classifier, tuple(levels), flatten_sequential=name.startswith("vgg")).eval()
        _fold_batch_norm(network)
        network.requires_grad_(False)
        self._network = network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dtype = dtype

        # Going from [-1, 1] to [0, 1] and then standardising is one multiplication and one addition.
        mean = torch.tensor(IMAGENET_MEAN, device=device).view(3, 1, 1)
        std = torch.tensor(IMAGENET_STD, device=device).view(3, 1, 1)
        self._scale = 0.5 / std
        self._offset = (0.5 - mean) / std

    def __call__(self, images: Tensor) -> list[Tensor]:
        """Return the feature map at each level, in `dtype`, for images [N, 3, H, W] from -1 to 1."""
        standardised = torch.addcmul(self._offset, images, self._scale)
        return self._network(standardised.to(self.dtype, memory_format=torch.channels_last))


def _load_classifier(name: str, weights: str | Path | None, setting: str) -> nn.Module:
    """Return a whole classifier, with weights from a local file or else from the Hugging Face Hub."""
    import timm
    from huggingface_hub import hf_hub_download

    # The meta device skips the random initialisation, which takes seconds for VGG16.
    with torch.device("meta"):
        classifier = timm.create_model(name, pretrained=False)
    repository = f"timm/{name}"
    with loading_pretrained(weights or repository, setting):
        path = weights or hf_hub_download(repository, "model.safetensors")
        classifier.load_state_dict(load_file(path), assign=True)
    return classifier


def _fold_batch_norm(network: nn.Module) -> None:
    """Fold each batch norm into the convolution before it, which saves a pass over every feature map."""
    for parent in list(network.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                parent.add_module(conv_name, fuse_conv_bn_eval(conv, norm))
                parent.add_module(norm_name, nn.Identity())
