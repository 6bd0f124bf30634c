"""A copy of a model that is fit to be given away."""

from pathlib import Path

import torch
from torch import Tensor

from impasto_dataset.fields import UNKNOWN_SLOT, Text
from impasto_training.storage.frequencies import pool_texts
from impasto_training.storage.model_files import (
    DISCRIMINATOR,
    GENERATOR,
    SAMPLING,
    TRAINING,
    ModelCard,
    read_card,
    read_tensors,
    write_model,
)


def copy_for_sharing(folder: Path, out: Path, with_discriminator: bool) -> ModelCard:
    """Write a copy of the model in `folder` to the empty folder `out`, and return its card.

    A model of version 1 holds the embeddings of single texts and the names of rare values, which the copy leaves out.
    The copy has the same fingerprint as long as each seed still gives the same picture.
    """
    card = read_card(folder)
    fields = {name: value for name, value in card if name not in ("condition_schema", "architecture", "checksums")}
    sampling, fields["tags"] = shareable_sampling(folder, card)
    files = {GENERATOR: read_tensors(folder, card, GENERATOR), SAMPLING: sampling}
    for name in (DISCRIMINATOR, TRAINING):
        if with_discriminator and (folder / name).exists():
            files[name] = read_tensors(folder, card, name)

    # A model that knows no wildcards fills in a text from its examples, so other examples give other pictures.
    if _fields_with_single_texts(card) and card.settings.masking.p == 0:
        del fields["fingerprint"]
    return write_model(out, files, card.condition_schema, **fields)


def shareable_sampling(folder: Path, card: ModelCard) -> tuple[dict[str, Tensor], dict[str, list[str]]]:
    """Return a model's sampling arrays and its tags, as any model that is made from it must store them."""
    arrays = read_tensors(folder, card, SAMPLING)
    fields = _fields_with_single_texts(card)
    for field in fields:
        _pool_stored_texts(arrays, field)
    # Version 1 does not say which tags are frequent enough to be named.
    return arrays, {} if fields else card.tags


def _fields_with_single_texts(card: ModelCard) -> list[str]:
    is_version_1 = card.checksums is None
    return [field.name for field in card.condition_schema.fields if isinstance(field, Text) and is_version_1]


def _pool_stored_texts(arrays: dict[str, Tensor], field: str) -> None:
    vectors = arrays[f"examples.{field}"].numpy()
    is_unknown = vectors[:, UNKNOWN_SLOT] == 1
    examples, counts = pool_texts(vectors, arrays[f"counts.{field}"].numpy(), is_public=is_unknown)
    arrays[f"examples.{field}"] = torch.from_numpy(examples)
    arrays[f"counts.{field}"] = torch.from_numpy(counts)
    arrays.pop(f"tags.{field}", None)
