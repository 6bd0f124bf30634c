"""Turning the networks of NVIDIA's StyleGAN2-ADA, and of its forks, into an Impasto model."""

import logging
import math
import re
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_training.models.layers import BINOMIAL
from impasto_training.models.sizes import NetworkSettings
from impasto_training.recipes.stylegan import StyleGanSettings
from impasto_training.settings import MaskingSettings
from impasto_training.storage.history import replacing_model
from impasto_training.storage.importing.pickles import PickledModule, read_networks, require_module
from impasto_training.storage.importing.state_dicts import load_original
from impasto_training.storage.model_files import DISCRIMINATOR, GENERATOR, MODEL, SAMPLING, Tensors, write_model

log = logging.getLogger("impasto")

RESOLUTIONS = (32, 64, 128, 256, 512, 1024)
MAPPING_RATE = 0.01
# What reading a network raises when its attributes are not the ones that we expect.
UNEXPECTED_NETWORK = (ValueError, KeyError, TypeError, AttributeError, IndexError)


def import_model(source: Path, out: Path) -> None:
    """Convert a `.pkl` file into the model folder `out`, and keep a copy of any model that was there."""
    with MODEL.claim(out, inputs=[source]), replacing_model(out):
        convert(source, out)


def convert(source: Path, folder: Path) -> None:
    """Write the model in a `.pkl` file to a folder. Class number n becomes the value `n` of the field `class`."""
    networks = read_networks(source)
    try:
        original = require_module(networks["G_ema"])
        resolution = _check_generator(original)
        schema = _schema_of(original)
        settings = StyleGanSettings(network=_sizes_of(original, resolution), masking=MaskingSettings(p=0))
        generator = settings.make_generator(schema, resolution)
        tensors = _adapted_tensors(original)
        load_original(generator, tensors, resolution)
        sampling = {"centre": tensors["mapping.w_avg"].repeat(generator.layers, 1)}
    except UNEXPECTED_NETWORK as error:
        raise ImpastoError(f"The generator in {source} cannot be imported: {_cause(error)}.") from None
    if schema.fields:
        # The file does not say how frequent each class is. None of its pictures was UNKNOWN.
        sampling["slots.class"] = torch.arange(1, schema.width).float()
        sampling["counts.class"] = torch.ones(schema.width - 1)
    files: dict[str, Tensors] = {GENERATOR: generator.state_dict(), SAMPLING: sampling}

    try:
        settings, files[DISCRIMINATOR] = _convert_discriminator(networks.get("D"), settings, schema, resolution)
    except UNEXPECTED_NETWORK as error:
        log.warning(f"The discriminator is left out, so fine-tuning will start a new one: {_cause(error)}.")

    write_model(
        folder,
        files,
        schema,
        resolution=resolution,
        settings=settings,
        synthetic=False,
        dataset_fingerprint=None,
        images_seen=None,
        tags={},
    )


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it has no {error}, so it is no standard StyleGAN2"
    return str(error)


def _check_generator(generator: PickledModule) -> int:
    """Return the generator's resolution, or raise a ValueError that says why Impasto cannot draw its pictures."""
    tensors = generator.state_dict()
    if any(name.startswith("synthesis.input.") for name in tensors):
        raise ValueError("it is a StyleGAN3, and Impasto has only StyleGAN2's architecture")

    colours = generator.state.get("img_channels", 3)
    if colours not in (1, 3):
        kind = " (RGBA)" if colours == 4 else ""
        raise ValueError(f"its pictures have {colours} channels{kind}, and Impasto's models draw RGB")

    # Forks for other shapes begin with a constant that is not 4 x 4, and double it in each further block.
    _, height, width = tensors["synthesis.b4.const"].shape
    doublings = len({name.split(".")[1] for name in tensors if re.match(r"synthesis\.b\d+\.", name)}) - 1
    height <<= doublings
    width <<= doublings
    if height != width:
        raise ValueError(f"its pictures are {width} x {height} px, and Impasto's models draw square ones")
    if width not in RESOLUTIONS:
        raise ValueError(f"its pictures are {width} px wide, and Impasto's are a power of two from 32 to 1024")
    return width


def _schema_of(generator: PickledModule) -> Schema:
    tensors = generator.state_dict()
    if "mapping.embed.weight" not in tensors:
        return Schema()
    classes = tensors["mapping.embed.weight"].shape[1]
    return Schema(fields=(Category(name="class", values=tuple(str(number) for number in range(classes))),))


def _sizes_of(generator: PickledModule, resolution: int) -> NetworkSettings:
    """Read the generator's sizes. Those of the discriminator are the ones for a new discriminator."""
    tensors = generator.state_dict()
    clamps = generator.values_of("conv_clamp") or {None}
    if len(clamps) > 1:
        raise ValueError("its layers clamp their activations differently")
    return NetworkSettings(
        z_dim=generator.state["z_dim"],
        w_dim=generator.state["w_dim"],
        mapping_layers=len(_mapping_layers(generator)),
        projection_layers=0,
        channel_base=resolution * len(tensors[f"synthesis.b{resolution}.conv1.bias"]),
        channel_max=len(tensors["synthesis.b4.const"]),
        clamp=clamps.pop(),
    )


def _convert_discriminator(
    pickled: object, settings: StyleGanSettings, schema: Schema, resolution: int
) -> tuple[StyleGanSettings, Tensors]:
    """Return the settings with the discriminator's sizes, and its weights under our names."""
    if pickled is None:
        raise ValueError("the file holds none")
    original = require_module(pickled)
    # A group size of None means the whole batch.
    group = min(filter(None, original.values_of("group_size")), default=settings.network.deviation_group)
    sizes = {"projection_layers": len(_mapping_layers(original)), "deviation_group": group}
    network = NetworkSettings.model_validate(settings.network.model_dump() | sizes)
    settings = settings.model_copy(update={"network": network})
    discriminator = settings.make_discriminator(schema, resolution)
    load_original(discriminator, _adapted_tensors(original), resolution)
    return settings, discriminator.state_dict()


def _mapping_layers(network: PickledModule) -> list[PickledModule]:
    return [module for name, module in network.named_modules() if name.startswith("mapping.fc")]


def _adapted_tensors(network: PickledModule) -> dict[str, Tensor]:
    """Return a network's tensors with a slot for UNKNOWN, and with grey as three equal channels.

    A layer divides by the root of its input count, so a weight that gains inputs is scaled to keep its effect.
    """
    if any(layer.state["bias_gain"] != MAPPING_RATE for layer in _mapping_layers(network)):
        raise ValueError(f"its mapping network does not learn at the standard rate of {MAPPING_RATE}")
    if network.values_of("activation") - {"linear", "lrelu"}:
        raise ValueError("its activation is not the leaky ReLU")

    tensors = network.state_dict()
    for name, tensor in tensors.items():
        if name.endswith("resample_filter") and not np.allclose(tensor, BINOMIAL):
            raise ValueError("its resampling filter is not [1, 3, 3, 1]")
        if name == "mapping.embed.weight":
            classes = tensor.shape[1]
            tensors[name] = F.pad(tensor, (1, 0)) * math.sqrt(1 + 1 / classes)
        elif name.endswith(("torgb.weight", "torgb.bias")) and len(tensor) == 1:
            tensors[name] = torch.cat([tensor] * 3)
        elif name.endswith("fromrgb.weight") and tensor.shape[1] == 1:
            tensors[name] = tensor.expand(-1, 3, 1, 1) / math.sqrt(3)
    return tensors
