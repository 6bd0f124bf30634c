"""Storing trained networks as a model, with all that sampling needs to know of their dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_training.models.base import GeneratorNetwork
from impasto_training.recipes.base import GanSettings
from impasto_training.sampling import CENTRE_SAMPLES, centre_of_mass
from impasto_training.shapes import fit_shapes
from impasto_training.storage.frequencies import survey
from impasto_training.storage.model_files import (
    DISCRIMINATOR,
    GENERATOR,
    SAMPLING,
    TRAINING,
    ModelCard,
    Tensors,
    WarmStart,
    write_model,
)


def save_model(
    folder: Path,
    generator: GeneratorNetwork,
    discriminator: nn.Module | None,
    settings: GanSettings,
    dataset: Dataset,
    images_seen: int,
    *,
    statistics: Tensors | None = None,
    stated: dict[str, Any] | None = None,
    warm_starts: Sequence[WarmStart] = (),
) -> ModelCard:
    """Write a model into a folder that the caller has claimed, and return its card.

    `statistics` is the recipe's state apart from its networks. `ModelCard` explains `stated` and `warm_starts`.
    """
    table = ConditionTable(dataset, generator.schema)
    rng = np.random.default_rng(0)
    c = table.draw(rng.integers(len(dataset), size=CENTRE_SAMPLES), rng)
    frequencies = survey(dataset, table, rng)
    arrays = frequencies.arrays | fit_shapes(table)
    sampling = {name: torch.from_numpy(array) for name, array in arrays.items()}
    sampling["centre"] = centre_of_mass(generator, torch.from_numpy(c))

    files: dict[str, Tensors] = {GENERATOR: generator.state_dict(), SAMPLING: sampling}
    if discriminator is not None:
        files[DISCRIMINATOR] = discriminator.state_dict()
    if statistics:
        files[TRAINING] = statistics
    return write_model(
        folder,
        files,
        generator.schema,
        resolution=generator.resolution,
        synthetic=dataset.manifest.synthetic,
        dataset_fingerprint=dataset.fingerprint,
        images_seen=images_seen,
        settings=settings.resolve(dataset.resolution, len(dataset)),
        stated=stated,
        warm_starts=warm_starts,
        tags=frequencies.tags,
    )
