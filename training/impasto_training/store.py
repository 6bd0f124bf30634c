"""A trained model as a folder of JSON and safetensors: nothing in it can run code."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from pydantic import Field
from safetensors import SafetensorError

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.embedding import embed_one
from impasto_dataset.errors import ImpastoError
from impasto_dataset.files import content_digest, digest
from impasto_dataset.folders import FolderFormat
from impasto_dataset.schema import Floats, Schema, Text
from impasto_dataset.settings import Resolution, Settings, validate
from impasto_training.generator import Generator
from impasto_training.models.stylegan import StyleGan
from impasto_training.settings import TrainSettings

MODEL = FolderFormat("model", 1, "model.json", ("generator.safetensors", "sampling.safetensors"))
MAX_TAGS, MAX_EXAMPLES, MAX_SURVEYED = 2048, 4096, 100_000


class ModelCard(Settings):
    """model.json. `tags` lists each tag field's most frequent tags, whose embeddings the model keeps."""

    fingerprint: str
    architecture: Literal["stylegan2"] = "stylegan2"
    resolution: Resolution
    synthetic: bool
    dataset_fingerprint: str
    images_seen: int
    settings: TrainSettings
    condition_schema: Schema = Field(alias="schema")
    tags: dict[str, list[str]]


@dataclass(frozen=True)
class StoredModel:
    """`arrays` holds `tags.FIELD`, and for a model without masking `examples.FIELD` and `counts.FIELD`."""

    card: ModelCard
    generator: Generator
    arrays: dict[str, Floats]

    @cached_property
    def _embeddings(self) -> dict[str, Floats]:
        return {
            tag: vector
            for field, tags in self.card.tags.items()
            for tag, vector in zip(tags, self.arrays[f"tags.{field}"], strict=True)
        }

    def embed(self, texts: list[str]) -> Floats:
        """The text encoder takes seconds to load, so it loads only for a text that the model does not keep."""
        encoder, known = self.generator.schema.text_encoder, self._embeddings
        assert encoder
        return np.stack([known[text] if text in known else embed_one(encoder, text) for text in texts])

    def fill_in(self, seed: int) -> dict[str, Floats]:
        """For fields left out: nothing if the model knows wildcards, else draws from the dataset's frequencies."""
        if self.card.settings.masking.p > 0:
            return {}
        rng, drawn = np.random.default_rng(seed), {}
        for name in self.generator.schema.names:
            counts = self.arrays[f"counts.{name}"].astype(np.float64)
            drawn[name] = self.arrays[f"examples.{name}"][rng.choice(len(counts), p=counts / counts.sum())]
        return drawn


def save_model(folder: Path, generator: StyleGan, settings: TrainSettings, dataset: Dataset, seen: int) -> None:
    table = ConditionTable(dataset, generator.schema)
    tags, arrays = {}, {}
    for field in generator.schema.fields:
        if isinstance(field, Text) and field.tags:
            rows = list(table.members(field.name))[:MAX_TAGS]
            tags[field.name] = [table.columns[field.name].names[row] for row in rows]
            arrays[f"tags.{field.name}"] = dataset.embeddings(field.name).take(rows)
        if settings.masking.p == 0:
            rng = np.random.default_rng(0)
            items = rng.permutation(len(dataset))[: MAX_EXAMPLES if isinstance(field, Text) else MAX_SURVEYED]
            vectors = table.columns[field.name].draw(items, rng, "one").vectors
            examples, counts = np.unique(vectors, axis=0, return_counts=True)
            arrays |= {f"examples.{field.name}": examples, f"counts.{field.name}": counts.astype(np.float32)}
    with MODEL.write(folder) as partial:
        weights = {name: tensor.cpu().contiguous() for name, tensor in generator.state_dict().items()}
        (partial / "generator.safetensors").write_bytes(safetensors.torch.save(weights))
        (partial / "sampling.safetensors").write_bytes(safetensors.numpy.save(arrays))
        card = ModelCard(
            fingerprint=digest(content_digest(partial), generator.schema.model_dump()),
            resolution=dataset.resolution,
            synthetic=dataset.manifest.synthetic,
            dataset_fingerprint=dataset.fingerprint,
            images_seen=seen,
            settings=settings.model_copy(update={"network": generator.settings}),
            schema=generator.schema,
            tags=tags,
        )
        MODEL.write_header(partial, card.model_dump(mode="json", by_alias=True))


def load_model(folder: Path, device: torch.device) -> StoredModel:
    card = validate(ModelCard, MODEL.read_header(folder), str(folder / MODEL.header))
    try:
        # On the meta device, sizes in a damaged model.json cost no memory before the weights refute them.
        with torch.device("meta"):
            generator = StyleGan(card.settings.network, card.condition_schema, card.resolution)
        weights = safetensors.torch.load((folder / "generator.safetensors").read_bytes())
        generator.load_state_dict(weights, assign=True)
        arrays = safetensors.numpy.load((folder / "sampling.safetensors").read_bytes())
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ImpastoError(f"The model {folder} is damaged ({cause}). Copy or train it again.") from None
    return StoredModel(card, generator.to(device).requires_grad_(False), arrays)
