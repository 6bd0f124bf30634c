"""Sentence embeddings for tags, captions and utterances."""

from functools import lru_cache
from typing import Any

import numpy as np

from impasto_core.pretrained import loading_pretrained
from impasto_dataset.schema import Floats


@lru_cache(maxsize=1)
def _load(encoder: str) -> Any:
    # Importing sentence-transformers takes seconds, and most commands need no encoder.
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    with loading_pretrained(encoder, "dataset.text_encoder"):
        return SentenceTransformer(encoder, trust_remote_code=False)


def embed(encoder: str, texts: list[str]) -> Floats:
    """Return the embeddings of some texts, [len(texts), dimensions].

    They have unit length, so that a text weighs as much in a condition vector as a one-hot category.
    """
    vectors = _load(encoder).encode(texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, np.float32)


@lru_cache(maxsize=4096)
def embed_one(encoder: str, text: str) -> Floats:
    """Return the embedding of one text, [dimensions], and remember it."""
    return embed(encoder, [text])[0]
