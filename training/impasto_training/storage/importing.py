"""Turning the original StyleGAN2-ADA's networks into an Impasto model."""

import logging
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Category, Schema
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.layers import BINOMIAL
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan
from impasto_training.recipes.stylegan import StyleGanSettings
from impasto_training.settings import MaskingSettings
from impasto_training.storage.models import MODEL, write_model
from impasto_training.storage.pickles import PickledModule, read_networks

log = logging.getLogger("impasto")


def our_name(key: str, resolution: int) -> str:
    """A key of the original's generator or discriminator, as ours name it."""
    rules: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
        (r"^mapping\.fc(\d+)", r"mapping.layers.\1"),
        (r"^synthesis\.b4\.const", "constant"),
        (r"^synthesis\.b4\.conv1", "blocks.0.convs.0"),
        (r"^synthesis\.b(\d+)", lambda found: f"blocks.{int(found[1]).bit_length() - 3}"),
        (r"^b\d+\.fromrgb", "from_rgb"),
        (r"^b4\.fc", "dense"),
        (r"^b4\.", ""),
        (r"^b(\d+)", lambda found: f"blocks.{resolution.bit_length() - int(found[1]).bit_length()}"),
        (r"conv(\d)", r"convs.\1"),
        (r"skip\.weight", "skip"),
        ("torgb", "to_rgb"),
        ("noise_const", "noise"),
        ("noise_strength", "strength"),
    ]
    for pattern, replacement in rules:
        key = re.sub(pattern, replacement, key)
    return key


def load_original(network: nn.Module, tensors: dict[str, Tensor], resolution: int) -> None:
    """Fill `network` from the original's state dict. Raises ValueError if that describes another architecture."""
    theirs = {
        our_name(key, resolution): value for key, value in tensors.items() if not key.endswith(("_filter", "w_avg"))
    }
    ours = network.state_dict()
    for name in sorted(theirs.keys() | ours.keys()):
        if name not in ours or name not in theirs or theirs[name].squeeze().shape != ours[name].squeeze().shape:
            raise ValueError(f"its {name} does not fit")
    network.load_state_dict({name: theirs[name].reshape(ours[name].shape) for name in ours})


def _adapted(network: PickledModule) -> dict[str, Tensor]:
    """Its tensors, with a slot for UNKNOWN and with grey as three equal channels."""
    tensors = network.tensors()
    for key, value in tensors.items():
        if key.endswith("resample_filter") and not np.allclose(value, BINOMIAL):
            raise ValueError("its resampling filter is not [1, 3, 3, 1]")
        if key == "mapping.embed.weight":
            tensors[key] = F.pad(value, (1, 0)) * math.sqrt(1 + 1 / value.shape[1])
        elif re.search(r"torgb\.(weight|bias)", key) and len(value) == 1:
            tensors[key] = torch.cat([value] * 3)
        elif key.endswith("fromrgb.weight") and value.shape[1] == 1:
            tensors[key] = value.expand(-1, 3, 1, 1) / math.sqrt(3)
    rates = {m.state["bias_gain"] for name, m in network.modules() if name.startswith("mapping.fc")}
    if rates - {0.01} or network.setting("activation") - {"linear", "lrelu"}:
        raise ValueError("its activation or mapping rate is not the standard one")
    return tensors


def _settings(generator: PickledModule, discriminator: PickledModule | None) -> NetworkSettings:
    def depth(network: PickledModule) -> int:
        return sum(name.startswith("mapping.fc") for name, _ in network.modules())

    tensors, size = generator.tensors(), generator.state["img_resolution"]
    (clamp,) = generator.setting("conv_clamp") or {None}
    return NetworkSettings(
        z_dim=generator.state["z_dim"],
        w_dim=generator.state["w_dim"],
        mapping_layers=depth(generator),
        projection_layers=depth(discriminator) if discriminator else 0,
        channel_base=size * len(tensors[f"synthesis.b{size}.conv1.bias"]),
        channel_max=len(tensors["synthesis.b4.const"]),
        clamp=clamp,
        deviation_group=min(filter(None, discriminator.setting("group_size")), default=4) if discriminator else 4,
    )


def import_model(source: Path, out: Path) -> None:
    """Class number n becomes the value `n` of the field `class`."""
    with MODEL.claim(out):
        networks = read_networks(source)
        original = networks["G_ema"]
        try:
            size, classes = original.state["img_resolution"], original.state["c_dim"]
            if not 32 <= size <= 1024:
                raise ValueError(f"it makes {size} px pictures, not 32 to 1024 px")
            schema = Schema(fields=(Category(name="class", values=tuple(map(str, range(classes)))),) if classes else ())
            settings = StyleGanSettings(network=_settings(original, networks.get("D")), masking=MaskingSettings(p=0))
            generator, tensors = StyleGan(settings.network, schema, size), _adapted(original)
            load_original(generator, tensors, size)
            arrays = {"centre": tensors["mapping.w_avg"].repeat(generator.layers, 1).numpy()}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ImpastoError(
                f"{source} is no standard StyleGAN2 generator: {cause}. StyleGAN3 is not supported."
            ) from None
        if classes:
            examples = np.eye(1 + classes, dtype=np.float32)[1:]
            arrays |= {"examples.class": examples, "counts.class": np.ones(classes, np.float32)}
        discriminator = _discriminator(networks.get("D"), generator)
        history: dict[str, Any] = {"synthetic": False, "dataset_fingerprint": None, "images_seen": None}
        write_model(out, generator, discriminator, arrays, settings, tags={}, **history)


def _discriminator(original: PickledModule | None, generator: StyleGan) -> Discriminator | None:
    network = Discriminator(generator.settings, generator.schema, generator.resolution)
    try:
        load_original(network, _adapted(original) if original else {}, generator.resolution)
    except ValueError as error:
        log.warning(f"The discriminator is left out, so fine-tuning will start a new one: {error}.")
        return None
    return network
