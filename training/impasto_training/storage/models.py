"""Loading a model for sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from impasto_core.errors import ImpastoError
from impasto_dataset.embedding import embed_one
from impasto_dataset.fields import Floats
from impasto_dataset.schema import Schema
from impasto_training.hardware import choose_dtype
from impasto_training.models.base import GeneratorNetwork
from impasto_training.settings import Precision
from impasto_training.storage.frequencies import draw_typical
from impasto_training.storage.locating import locate_model
from impasto_training.storage.model_files import (
    DISCRIMINATOR,
    GENERATOR,
    SAMPLING,
    ModelCard,
    damaged_model,
    read_card,
    read_tensors,
)

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class StoredModel:
    """A model's card and its frozen generator.

    `arrays` holds the global `centre` of mass, [layers, width], and the arrays that `frequencies` describes.
    """

    folder: Path
    card: ModelCard
    generator: GeneratorNetwork
    arrays: dict[str, Floats]

    def embed(self, texts: list[str]) -> Floats:
        """Return the embeddings of texts. The text encoder takes seconds to load, so frequent tags do without it."""
        encoder = self.generator.schema.text_encoder
        assert encoder is not None
        known = self._tag_embeddings
        return np.stack([known[text] if text in known else embed_one(encoder, text) for text in texts])

    @cached_property
    def _tag_embeddings(self) -> dict[str, Floats]:
        embeddings: dict[str, Floats] = {}
        for field, tags in self.card.tags.items():
            embeddings.update(zip(tags, self.arrays[f"tags.{field}"], strict=True))
        return embeddings

    def typical(self, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        """Return vectors [count, width] for each field, drawn with the dataset's frequencies."""
        return draw_typical(self.arrays, self.generator.schema, rng, count)

    def fill_in(self, seed: int) -> dict[str, Floats]:
        """Return the vectors that stand for fields which a request leaves out.

        There are none if the model was trained on wildcards. Otherwise they are typical values, which the seed draws.
        """
        if self.card.settings.masking.p > 0:
            return {}
        return self.typical(np.random.default_rng(seed), 1)

    def discriminator(self) -> nn.Module | None:
        """Load the discriminator onto the CPU, or return None if the model came without one."""
        if not (self.folder / DISCRIMINATOR).exists():
            return None
        return _load_network(self.folder, self.card, DISCRIMINATOR, self.card.settings.make_discriminator)


def load_model(name: Path, device: torch.device, precision: Precision = "auto") -> StoredModel:
    """Load a model by any name that `locate_model` reads.

    On a CPU, the precision `auto` is float32, in which a picture does not depend on the processor or the batch.
    """
    if precision == "auto" and device.type == "cpu":
        precision = "float32"
    dtype = choose_dtype(precision, device)
    folder = locate_model(name)
    card = read_card(folder)
    if dtype == torch.float16 and not card.settings.supports_float16:
        raise ImpastoError(f"{name} was trained without `network.clamp` and could overflow float16. Use bfloat16.")

    generator = _load_network(folder, card, GENERATOR, card.settings.make_generator)
    generator.to(device).freeze(dtype)
    arrays = {key: tensor.numpy() for key, tensor in read_tensors(folder, card, SAMPLING).items()}
    return StoredModel(folder, card, generator, arrays)


def _load_network(folder: Path, card: ModelCard, file: str, make: Callable[[Schema, int], Network]) -> Network:
    weights = read_tensors(folder, card, file)
    # A new network draws random weights before it gets the stored ones. The caller's random state must not notice.
    with torch.random.fork_rng([]):
        network = make(card.condition_schema, card.resolution)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise damaged_model(folder, error) from None
    return network
