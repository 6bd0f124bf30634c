"""The networks and data that the benchmark times. The sizes are those at which StyleGAN2-ADA is usually compared."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from impasto_dataset.build.stage import build
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_dataset.settings import DatasetSettings
from impasto_training.models.sizes import NetworkSettings

CLASSES = 8
SCHEMA = Schema(fields=(Category(name="class", values=tuple(map(str, range(CLASSES)))),))
# ADA's probability is held here, where a real run spends most of its time.
AUGMENTATION_P = 0.6


def compared_network(resolution: int, dtype: torch.dtype = torch.float32) -> NetworkSettings:
    """Return the network that is timed at a resolution. From 256 px it is the published one."""
    sizes: dict[str, Any] = {"z_dim": 512, "w_dim": 512}
    if resolution == 64:
        sizes |= {"channel_base": 2048, "channel_max": 128}
    if dtype == torch.float16:
        sizes["clamp"] = 256
    return NetworkSettings(**sizes).sized(resolution)


def case_for_other(resolution: int, batch: int, device: torch.device) -> dict[str, Any]:
    """Return what another implementation needs to know in order to do the same work."""
    sizes = compared_network(resolution).model_dump(exclude={"clamp"})
    work = {"resolution": resolution, "batch": batch, "c_dim": SCHEMA.width, "p": AUGMENTATION_P, "device": device}
    return sizes | work


class Operations(NamedTuple):
    """How many multiplications and additions each network's convolutions take for one picture, computed directly."""

    generator: float
    discriminator: float


def convolution_operations(resolution: int) -> Operations:
    """Count the operations of one forward pass through `compared_network`."""
    channels = compared_network(resolution).channels(resolution)
    generator = discriminator = 0.0
    for side, own_channels in channels.items():
        smaller_channels = channels.get(side // 2, 0)
        # A 1 x 1 convolution costs this much at this side, for each channel at its other end.
        per_channel = 2 * side**2 * own_channels
        same_size = 9 * per_channel * own_channels
        resizing = 9 * per_channel * smaller_channels / 4
        to_rgb = 3 * per_channel
        skip = per_channel * smaller_channels / 4
        generator += same_size + resizing + to_rgb
        discriminator += same_size + resizing + skip
    return Operations(generator, discriminator)


def write_random_pictures(resolution: int, count: int) -> Path:
    """Write pictures of noise into a subfolder for each class, under the working directory, and return their folder."""
    root = Path(f"images-{resolution}-{count}")
    rng = np.random.default_rng(0)
    for number in range(count):
        folder = root / str(number % CLASSES)
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256, size=(resolution, resolution, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.bmp")
    return root


def random_dataset(resolution: int, count: int = 64) -> Dataset:
    """Build a dataset of noise with the fields of SCHEMA, under the working directory."""
    images = write_random_pictures(resolution, count)
    settings = DatasetSettings.model_validate({"images": images, "min_support": 1, "resolution": resolution})
    return build(settings, Path(f"dataset-{resolution}-{count}"))
