"""The recipes that `train.recipe` names."""

import torch

from impasto_dataset.schema import Schema
from impasto_training.recipes.base import Gan
from impasto_training.recipes.logos import Dcgan, Iwgan
from impasto_training.recipes.stylegan import StyleGanAda
from impasto_training.settings import TrainSettings


def make_gan(settings: TrainSettings, schema: Schema, resolution: int, device: torch.device, dtype: torch.dtype) -> Gan:
    kinds: dict[str, type[Gan]] = {"stylegan2": StyleGanAda, "dcgan": Dcgan, "iwgan": Iwgan}
    return kinds[settings.architecture](settings, schema, resolution, device, dtype)
