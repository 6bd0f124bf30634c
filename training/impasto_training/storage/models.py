"""A trained model as a folder of JSON and safetensors: nothing in it can run code."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from pydantic import Field
from safetensors import SafetensorError
from torch import nn

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest
from impasto_core.folders import FolderFormat
from impasto_core.settings import Settings, validate
from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.embedding import embed_one
from impasto_dataset.schema import Floats, Schema, Text
from impasto_dataset.settings import Resolution
from impasto_training.hardware import choose_dtype
from impasto_training.models.base import GeneratorNetwork
from impasto_training.recipes import AnySettings
from impasto_training.recipes.base import GanSettings
from impasto_training.sampling import CENTRE_SAMPLES, centre_of_mass
from impasto_training.settings import Precision

GENERATOR, DISCRIMINATOR, SAMPLING = "generator.safetensors", "discriminator.safetensors", "sampling.safetensors"
MODEL = FolderFormat("model", 1, "model.json", (GENERATOR, DISCRIMINATOR, SAMPLING))
MAX_TAGS, MAX_TEXT_EXAMPLES, MAX_SURVEYED = 2048, 1024, 100_000


class ModelCard(Settings):
    """model.json. `tags` lists each tag field's most frequent tags. An imported model's history is None."""

    fingerprint: str
    architecture: str
    resolution: Resolution
    synthetic: bool
    dataset_fingerprint: str | None
    images_seen: int | None
    settings: AnySettings
    condition_schema: Schema = Field(alias="schema")
    tags: dict[str, list[str]]


@dataclass(frozen=True)
class StoredModel:
    """`arrays` holds the global `centre` of mass, the embeddings `tags.FIELD`, and each field's
    frequencies as `examples.FIELD` with `counts.FIELD`."""

    folder: Path
    card: ModelCard
    generator: GeneratorNetwork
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

    def typical(self, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        """For each field, [count, width] drawn from the dataset's frequencies."""
        drawn = {}
        for name in self.generator.schema.names:
            counts = self.arrays[f"counts.{name}"].astype(np.float64)
            drawn[name] = self.arrays[f"examples.{name}"][rng.choice(len(counts), count, p=counts / counts.sum())]
        return drawn

    def fill_in(self, seed: int) -> dict[str, Floats]:
        """What stands for fields left out: nothing if the model knows wildcards, else the seed's typical values."""
        return {} if self.card.settings.masking.p > 0 else self.typical(np.random.default_rng(seed), 1)

    def discriminator(self) -> nn.Module | None:
        """Only fine-tuning needs it, so a model may come without."""
        if not (self.folder / DISCRIMINATOR).exists():
            return None
        with _loading(self.folder):
            network = self.card.settings.make_discriminator(self.card.condition_schema, self.card.resolution)
            _fill(network, self.folder / DISCRIMINATOR)
        return network


def save_model(
    folder: Path,
    generator: GeneratorNetwork,
    discriminator: nn.Module,
    settings: GanSettings,
    dataset: Dataset,
    seen: int,
) -> None:
    """Store a trained model with what sampling needs to know of its dataset."""
    table, rng = ConditionTable(dataset, generator.schema), np.random.default_rng(0)
    c = table.draw(rng.integers(len(dataset), size=CENTRE_SAMPLES), rng)
    tags, arrays = {}, {"centre": centre_of_mass(generator, torch.from_numpy(c)).cpu().numpy()}
    for field in generator.schema.fields:
        if isinstance(field, Text) and field.tags:
            rows = list(table.members(field.name))[:MAX_TAGS]
            tags[field.name] = [table.columns[field.name].names[row] for row in rows]
            arrays[f"tags.{field.name}"] = dataset.embeddings(field.name).take(rows)
        items = rng.permutation(len(dataset))[: MAX_TEXT_EXAMPLES if isinstance(field, Text) else MAX_SURVEYED]
        counts = Counter(row.tobytes() for row in table.columns[field.name].draw(items, rng, "one").vectors)
        arrays[f"examples.{field.name}"] = np.stack([np.frombuffer(row, np.float32) for row in counts])
        arrays[f"counts.{field.name}"] = np.array(list(counts.values()), np.float32)
    history = {"dataset_fingerprint": dataset.fingerprint, "images_seen": seen, "synthetic": dataset.manifest.synthetic}
    settings = settings.resolve(dataset.resolution, len(dataset))
    write_model(folder, generator, discriminator, arrays, settings, tags=tags, **history)


def write_model(
    folder: Path,
    generator: GeneratorNetwork,
    discriminator: nn.Module | None,
    arrays: dict[str, Floats],
    settings: GanSettings,
    **card: Any,
) -> None:
    with MODEL.write(folder) as partial:
        for name, network in ((GENERATOR, generator), (DISCRIMINATOR, discriminator)):
            if network is not None:
                weights = {key: tensor.cpu().contiguous() for key, tensor in network.state_dict().items()}
                (partial / name).write_bytes(safetensors.torch.save(weights))
        (partial / SAMPLING).write_bytes(safetensors.numpy.save(arrays))
        complete = ModelCard(
            fingerprint=digest(content_digest(partial), generator.schema.model_dump()),
            resolution=cast(Resolution, generator.resolution),
            settings=settings,
            architecture=settings.architecture,
            schema=generator.schema,
            **card,
        )
        MODEL.write_header(partial, complete.model_dump(mode="json", by_alias=True))


def locate_model(name: Path) -> Path:
    """A folder as it is; `owner/name`, if nothing here is called `owner`, from the Hugging Face Hub."""
    is_repository = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name.as_posix()) and name.parts[0] != "models"
    if not is_repository or name.parent.exists():
        return name
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name.as_posix(), allow_patterns=[MODEL.header, *MODEL.entries]))
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ImpastoError(f"{name} is no folder, and could not be had from Hugging Face: {cause}") from None


def load_model(name: Path, device: torch.device, precision: Precision = "auto") -> StoredModel:
    """On a CPU, `auto` is float32, in which a picture does not depend on the processor or the batch."""
    dtype = torch.float32 if (precision, device.type) == ("auto", "cpu") else choose_dtype(precision, device)
    folder = locate_model(name)
    card = validate(ModelCard, MODEL.read_header(folder), str(folder / MODEL.header))
    with _loading(folder):
        generator = card.settings.make_generator(card.condition_schema, card.resolution)
        _fill(generator, folder / GENERATOR)
        arrays = safetensors.numpy.load((folder / SAMPLING).read_bytes())
    if dtype == torch.float16 and not card.settings.supports_float16:
        raise ImpastoError(f"{name} was trained without `network.clamp` and could overflow float16. Use bfloat16.")
    generator.to(device).freeze(dtype)
    return StoredModel(folder, card, generator, arrays)


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    """A network draws its first weights before it gets the stored ones; the caller's random state must not notice."""
    try:
        with torch.random.fork_rng([]):
            yield
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ImpastoError(f"The model {folder} is damaged ({cause}). Copy or train it again.") from None


def _fill(network: nn.Module, path: Path) -> None:
    network.load_state_dict(safetensors.torch.load(path.read_bytes()))
