"""Starting a StyleGAN2 generator from one of a lower resolution.

The larger generator has more blocks, and more channels in some of those that both have. What is new starts without
any effect (Chen et al. 2016, "Net2Net"), so its first pictures are those of the smaller one, enlarged.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn


@torch.no_grad()
def grow(smaller: Mapping[str, Tensor], generator: nn.Module) -> None:
    """Copy the blocks and the noise patterns of the state dict `smaller` into the first part of `generator`'s."""
    for name, tensor in generator.state_dict().items():
        if not name.startswith(("blocks.", "patterns")):
            continue
        if name in smaller:
            _widen(name, smaller[name].to(tensor.device), tensor)
        elif name.endswith("to_rgb.weight"):
            tensor.zero_()


def _widen(name: str, old: Tensor, new: Tensor) -> None:
    """Fill the first channels of `new`. The others keep their random values, but no old channel reads them."""
    if name.endswith(".weight"):
        outputs, inputs = old.shape[:2]
        new[:outputs, inputs:] = 0
        # A layer with an equalised learning rate divides by the root of its input count.
        old = old * math.sqrt(new.shape[1] / inputs)
    first_part = tuple(slice(size) for size in old.shape)
    new[first_part] = old
