"""Sentence embeddings for tags and utterances."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, weights_identity
from impasto_core.state import cached
from impasto_dataset.schema import Floats
from impasto_dataset.shards import chunks, write_shard

SHARD_TEXTS, BATCH = 32768, 4096


@lru_cache(maxsize=1)
def _load(encoder: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        return SentenceTransformer(encoder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ImpastoError(
            f"The text encoder '{encoder}' could not be loaded: {str(error).splitlines()[0]} "
            "Check the name and the network, or set dataset.text_encoder to a local folder."
        ) from None


def embed(encoder: str, texts: list[str]) -> Floats:
    """[len(texts), dimensions]. Unit length, so that a text weighs as much as a one-hot category."""
    vectors = _load(encoder).encode(texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, np.float32)


@lru_cache(maxsize=4096)
def embed_one(encoder: str, text: str) -> Floats:
    return embed(encoder, [text])[0]


def embedding_shards(encoder: str, texts: list[str]) -> list[Path]:
    """Cached shards with one row per text. An interrupted run keeps the shards that it finished."""
    identity = weights_identity(encoder)
    with tqdm(desc="Embedding", total=len(texts), unit=" texts", disable=None) as progress:

        def write(some: list[str], path: Path) -> None:
            write_shard(path, (row for batch in chunks(some, BATCH) for row in embedded(batch)))

        def embedded(batch: list[str]) -> Floats:
            vectors = embed(encoder, batch)
            progress.update(len(batch))
            return vectors

        parts = chunks(texts, SHARD_TEXTS)
        return [cached("embeddings", f"{digest(identity, some)}.npy", partial(write, some)) for some in parts]
