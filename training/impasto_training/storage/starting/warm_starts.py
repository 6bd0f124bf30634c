"""The earlier weights with which a run may begin, in place of random ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from torch import Tensor

from impasto_dataset.schema import Schema
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.storage.checkpoints import Checkpoint
from impasto_training.storage.model_files import DISCRIMINATOR, GENERATOR, TRAINING, ModelCard, read_tensors
from impasto_training.storage.starting.growing import grow
from impasto_training.storage.starting.transfer import transfer


def with_sizes_for(settings: GanSettings, source: ModelCard, resolution: int) -> GanSettings:
    """Return `settings` with networks that can start from the model `source`, and train at `resolution`."""
    if source.resolution == resolution:
        return settings.with_networks_of(source.settings)
    return settings.grown_from(source.settings, resolution)


@dataclass(frozen=True)
class EarlierWeights:
    """Tensors under the names that they have in a recipe's state dict, and what they were trained on.

    `images_seen` is where the new run's count begins. It is 0 unless the run continues a model of the same data.
    """

    tensors: dict[str, Tensor]
    schema: Schema
    resolution: int
    images_seen: int = 0

    @classmethod
    def of_model(cls, folder: Path, card: ModelCard, is_continued: bool) -> Self:
        """Read a model's networks. A run that continues the model also takes its statistics and its count."""
        # A model holds only the running average of the generator, so the generator starts from that too.
        generator = read_tensors(folder, card, GENERATOR)
        tensors = _prefixed("generator.", generator) | _prefixed("average.", generator)
        if (folder / DISCRIMINATOR).exists():
            tensors |= _prefixed("discriminator.", read_tensors(folder, card, DISCRIMINATOR))
        if not is_continued:
            return cls(tensors, card.condition_schema, card.resolution)
        if (folder / TRAINING).exists():
            tensors |= read_tensors(folder, card, TRAINING)
        return cls(tensors, card.condition_schema, card.resolution, card.images_seen or 0)

    @classmethod
    def of_checkpoint(cls, checkpoint: Checkpoint, schema: Schema, resolution: int) -> Self:
        """Take a checkpoint's networks and statistics. Its optimisers' moments belong to the earlier data."""
        return cls(_without_prefix("state/", checkpoint.tensors), schema, resolution)

    def copy_into(self, recipe: Gan) -> None:
        """Copy the weights into a new recipe, as far as they fit."""
        transfer(self.tensors, self.schema, recipe, recipe.schema)
        if self.resolution < recipe.generator.resolution:
            smaller = _without_prefix("average.", self.tensors)
            grow(smaller, recipe.generator)
            grow(smaller, recipe.average)


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _without_prefix(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors whose names begin with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
