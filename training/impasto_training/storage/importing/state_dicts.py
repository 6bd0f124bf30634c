"""The names that NVIDIA's StyleGAN2-ADA gives its tensors, translated into ours."""

import re
from collections.abc import Callable

from torch import Tensor, nn


def our_name(key: str, resolution: int) -> str:
    """Translate a key of NVIDIA's generator or discriminator.

    They name a block by its resolution, as in `b64`. We number the blocks in the order in which they run.
    """

    def generator_block(match: re.Match[str]) -> str:
        return f"blocks.{_doublings(4, int(match[1]))}"

    def discriminator_block(match: re.Match[str]) -> str:
        return f"blocks.{_doublings(int(match[1]), resolution)}"

    rules: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
        (r"^mapping\.fc(\d+)", r"mapping.layers.\1"),
        # The generator.
        (r"^synthesis\.b4\.const", "constant"),
        (r"^synthesis\.b4\.conv1", "blocks.0.convs.0"),
        (r"^synthesis\.b(\d+)", generator_block),
        # The discriminator.
        (r"^b\d+\.fromrgb", "from_rgb"),
        (r"^b4\.fc", "dense"),
        (r"^b4\.", ""),
        (r"^b(\d+)", discriminator_block),
        # Within a block.
        (r"conv(\d)", r"convs.\1"),
        (r"skip\.weight", "skip"),
        ("torgb", "to_rgb"),
        ("noise_const", "noise"),
        ("noise_strength", "strength"),
    ]
    for pattern, replacement in rules:
        key = re.sub(pattern, replacement, key)
    return key


def _doublings(smaller: int, larger: int) -> int:
    return larger.bit_length() - smaller.bit_length()


def load_original(network: nn.Module, tensors: dict[str, Tensor], resolution: int) -> None:
    """Fill `network` from a state dict of NVIDIA's, or raise a ValueError if that describes another architecture."""
    # Our filters are constants, and a model keeps its centre of mass apart from its weights.
    weights = {key: tensor for key, tensor in tensors.items() if not key.endswith(("_filter", "w_avg"))}
    theirs = {our_name(key, resolution): tensor for key, tensor in weights.items()}
    ours = network.state_dict()
    for name in sorted(theirs.keys() | ours.keys()):
        # The two differ in dimensions of size one, such as those of a 1 x 1 convolution.
        if name not in ours or name not in theirs or theirs[name].squeeze().shape != ours[name].squeeze().shape:
            raise ValueError(f"its {name} is not that of a standard StyleGAN2")
    network.load_state_dict({name: theirs[name].reshape(tensor.shape) for name, tensor in ours.items()})
