"""The earlier weights with which a run may begin, in place of random ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from torch import Tensor

from impasto_dataset.schema import Schema
from impasto_training.recipes.base import Gan
from impasto_training.storage.checkpoints import Checkpoint
from impasto_training.storage.model_files import DISCRIMINATOR, GENERATOR, TRAINING, ModelCard, read_tensors
from impasto_training.storage.starting.transfer import transfer


@dataclass(frozen=True)
class EarlierWeights:
    """Tensors under the names that they have in a recipe's state dict, and the schema that they were trained on.

    `images_seen` is where the new run's count begins. It is 0 unless the run continues a model of the same data.
    """

    tensors: dict[str, Tensor]
    schema: Schema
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
            return cls(tensors, card.condition_schema)
        if (folder / TRAINING).exists():
            tensors |= read_tensors(folder, card, TRAINING)
        return cls(tensors, card.condition_schema, card.images_seen or 0)

    @classmethod
    def of_checkpoint(cls, checkpoint: Checkpoint, schema: Schema) -> Self:
        """Take a checkpoint's networks and statistics. Its optimisers' moments belong to the earlier data."""
        state = {name: tensor for name, tensor in checkpoint.tensors.items() if name.startswith("state/")}
        return cls({name.removeprefix("state/"): tensor for name, tensor in state.items()}, schema)

    def copy_into(self, recipe: Gan) -> None:
        """Copy the weights into a new recipe, as far as they fit."""
        transfer(self.tensors, self.schema, recipe, recipe.schema)


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}
