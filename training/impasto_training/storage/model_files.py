"""The format of a model: a folder of JSON and safetensors files, in which nothing can run code."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
from pydantic import Field
from safetensors import SafetensorError
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest
from impasto_core.folders import FolderFormat
from impasto_core.formats import Header
from impasto_core.settings import Settings, validate
from impasto_dataset.fields import Choice
from impasto_dataset.schema import Schema
from impasto_dataset.settings import Resolution
from impasto_training.recipes import AnySettings

GENERATOR = "generator.safetensors"
# The centre of mass, and the frequencies of the conditions.
SAMPLING = "sampling.safetensors"
# Only further training needs these two, so a model may come without them. The second holds the recipe's running
# statistics, such as the probability of augmentation.
DISCRIMINATOR = "discriminator.safetensors"
TRAINING = "training.safetensors"

Tensors = Mapping[str, Tensor]


def upgrade_settings_of_version_1(settings: Header) -> Header:
    """Add the settings that models and runs of version 1 lack, with the values that they were trained with."""
    return settings | {"ema_ramp": True}


def _upgrade_version_1(header: Header) -> Header:
    """Version 1 has no checksums, and does not say how its run began, except through `start_from`."""
    source = header["settings"]["start_from"]
    warm_starts = [{"reason": "fine-tuning", "model": source}] if source else []
    settings = upgrade_settings_of_version_1(header["settings"])
    return header | {"checksums": None, "stated": None, "warm_starts": warm_starts, "settings": settings}


MODEL = FolderFormat(
    "model", 2, "model.json", (GENERATOR, SAMPLING, DISCRIMINATOR, TRAINING), migrations={1: _upgrade_version_1}
)


class WarmStart(Settings):
    """One time that training went on from earlier weights, and not from random ones or from its own checkpoint.

    The weights had seen `images_seen` pictures of the `dataset` with this fingerprint, and were the `model` with this
    fingerprint. Whatever is not known is None.
    """

    reason: Literal["fine-tuning", "added data", "stored model", "pivotal tuning"]
    model: str | None = None
    dataset: str | None = None
    images_seen: int | None = None

    def describe(self) -> str:
        """Return a clause such as "fine-tuned from the model 3fa9c1d27b0e4f58"."""
        if self.reason == "fine-tuning":
            return f"fine-tuned from the model {self.model}"
        if self.reason == "pivotal tuning":
            return f"tuned from the model {self.model} to draw particular pictures"
        kimg = (self.images_seen or 0) / 1000
        if self.reason == "added data":
            return f"continued from {kimg:g} kimg on the earlier dataset {self.dataset}"
        return f"continued at {kimg:g} kimg from the stored model {self.model}, with new optimisers"


class ModelCard(Settings):
    """The contents of model.json. An imported model has no `dataset_fingerprint` and no `images_seen`."""

    # It names folders, and a model may come from anybody.
    fingerprint: str = Field(pattern=r"^[0-9a-f]{16}$")
    architecture: str
    resolution: Resolution
    synthetic: bool
    dataset_fingerprint: str | None
    images_seen: int | None
    # `settings` are resolved. `stated` holds those that the user gave, by dotted key, or None if that is not known.
    settings: AnySettings
    stated: dict[str, Any] | None = None
    # The oldest comes first. A model without any can be made again from its dataset and its settings alone.
    warm_starts: tuple[WarmStart, ...] = ()
    condition_schema: Schema = Field(alias="schema")
    # The frequent tags of each field of tags, the most frequent first.
    tags: dict[str, list[str]]
    # The CRC-32 of each file.
    checksums: dict[str, int] | None

    def describe_warm_starts(self) -> str | None:
        """Return a clause on the earlier weights that this model depends on, or None if there are none."""
        return ", then ".join(start.describe() for start in self.warm_starts) or None


def read_card(folder: Path) -> ModelCard:
    """Read a model's model.json, and none of its weights."""
    return validate(ModelCard, MODEL.read_header(folder), str(folder / MODEL.header))


def read_tensors(folder: Path, card: ModelCard, name: str) -> dict[str, Tensor]:
    """Read one of a model's files, and raise an ImpastoError if it is not as it was written."""
    try:
        contents = (folder / name).read_bytes()
        if card.checksums is None:
            is_intact = name != GENERATOR or _matches_fingerprint(folder, card)
        else:
            is_intact = zlib.crc32(contents) == card.checksums.get(name)
        if not is_intact:
            raise damaged_model(folder, f"{name if card.checksums else 'a file'} has changed since it was written")
        return safetensors.torch.load(contents)
    except (OSError, SafetensorError) as error:
        raise damaged_model(folder, error) from None


def _matches_fingerprint(folder: Path, card: ModelCard) -> bool:
    """Check a model of version 1, whose fingerprint is a hash of all its files and of its schema as it is stored.

    Without its discriminator, which may have been deleted on purpose, a model cannot be checked and passes.
    """
    if card.images_seen is not None and not (folder / DISCRIMINATOR).exists():
        return True
    hashes = [(name, content_digest(folder / name)) for name in sorted(MODEL.files(folder))]
    stored_schema = MODEL.read_header(folder)["schema"]
    return digest(digest(hashes), stored_schema) == card.fingerprint


def is_intact(folder: Path) -> bool:
    """Tell whether `folder` holds a model whose files are all as they were written."""
    try:
        card = read_card(folder)
        for name in {GENERATOR, SAMPLING} | MODEL.files(folder):
            read_tensors(folder, card, name)
    except ImpastoError:
        return False
    return True


def damaged_model(folder: Path, cause: object) -> ImpastoError:
    """Return the error for a model that cannot be used."""
    brief_cause = " ".join(str(cause).split())[:200]
    return ImpastoError(
        f"The model {folder} is damaged ({brief_cause}). Copy, pull or train it again; "
        "`impasto models` lists the copies that this project keeps."
    )


def serialise(tensors: Tensors) -> bytes:
    """Return tensors from any device as the contents of a safetensors file."""
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})


def without_rare_values(schema: Schema) -> Schema:
    """Return the schema as a model stores it. The names that fell below `min_support` stay in the dataset."""
    fields = [field.model_copy(update={"rare": ()}) if isinstance(field, Choice) else field for field in schema.fields]
    # Parsing it anew also drops whatever the fields have cached about those names.
    return Schema.model_validate(schema.model_copy(update={"fields": tuple(fields)}).model_dump())


def write_model(folder: Path, files: Mapping[str, Tensors], schema: Schema, **card_fields: Any) -> ModelCard:
    """Write a model into a folder that the caller has claimed, and return its card.

    `files` maps a file's name to its tensors. `card_fields` are those of `ModelCard`, apart from the checksums and the
    architecture. The fingerprint is a hash of the files and the schema, unless one is given.
    """
    schema = without_rare_values(schema)
    with MODEL.write(folder) as partial:
        checksums = {}
        for name, tensors in files.items():
            contents = serialise(tensors)
            (partial / name).write_bytes(contents)
            checksums[name] = zlib.crc32(contents)
        if "fingerprint" not in card_fields:
            card_fields["fingerprint"] = digest(content_digest(partial), schema.model_dump())
        architecture = card_fields["settings"].architecture
        card = ModelCard(schema=schema, architecture=architecture, checksums=checksums, **card_fields)
        MODEL.write_header(partial, card.model_dump(mode="json", by_alias=True))
    return card
