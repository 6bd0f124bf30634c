"""A copy of a model that is fit to be given away."""

from pathlib import Path

import torch
from torch import Tensor

from impasto_dataset.schema import UNKNOWN_SLOT, Text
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
    names = [GENERATOR, SAMPLING]
    if with_discriminator:
        names += [name for name in (DISCRIMINATOR, TRAINING) if (folder / name).exists()]
    files = {name: read_tensors(folder, card, name) for name in names}
    fields = {name: value for name, value in card if name not in ("condition_schema", "architecture", "checksums")}

    text_fields = [field.name for field in card.condition_schema.fields if isinstance(field, Text)]
    if card.checksums is None and text_fields:
        for name in text_fields:
            _pool_stored_texts(files[SAMPLING], name)
        # Version 1 does not say which tags are frequent enough to be named.
        fields["tags"] = {}
        # A model that knows no wildcards fills in a text from these examples.
        if card.settings.masking.p == 0:
            del fields["fingerprint"]
    return write_model(out, files, card.condition_schema, **fields)


def _pool_stored_texts(arrays: dict[str, Tensor], field: str) -> None:
    vectors = arrays[f"examples.{field}"].numpy()
    is_unknown = vectors[:, UNKNOWN_SLOT] == 1
    examples, counts = pool_texts(vectors, arrays[f"counts.{field}"].numpy(), is_public=is_unknown)
    arrays[f"examples.{field}"] = torch.from_numpy(examples)
    arrays[f"counts.{field}"] = torch.from_numpy(counts)
    arrays.pop(f"tags.{field}", None)
