"""Sentence embeddings for tags, captions and utterances."""

import copy
from functools import lru_cache
from typing import Any

import numpy as np

from impasto_core.pretrained import loading_pretrained
from impasto_dataset.fields import Floats

BATCH = 64
# From this many texts on, the faster way of `_encode_many` repays its preparation.
MANY_TEXTS = 1000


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
    if len(texts) >= MANY_TEXTS:
        return _encode_many(encoder, texts)
    vectors = _load(encoder).encode(texts, batch_size=BATCH, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, np.float32)


def _encode_many(encoder: str, texts: list[str]) -> Floats:
    """Encode with little padding, and in bfloat16 where that is faster. It moves a cosine by less than 0.001."""
    import torch

    model = _load(encoder)
    # The library groups texts by their characters, which pads a batch by a third. Grouped by tokens, it is a twentieth.
    order = np.argsort(_token_counts(model, texts), kind="stable")
    if _has_fast_bfloat16(model):
        model = _in_bfloat16(encoder)
    batches = []
    for first in range(0, len(texts), BATCH):
        batch = [texts[index] for index in order[first : first + BATCH]]
        batches.append(model.encode(batch, batch_size=BATCH, convert_to_tensor=True, show_progress_bar=False))
    vectors = torch.nn.functional.normalize(torch.cat(batches).float(), dim=1)
    return vectors.cpu().numpy()[np.argsort(order)]


def _token_counts(model: Any, texts: list[str]) -> list[int]:
    from transformers import PreTrainedTokenizerBase

    # An encoder that is not a transformer has another kind of tokenizer, and pads nothing.
    if not isinstance(model.tokenizer, PreTrainedTokenizerBase):
        return [0] * len(texts)
    return [len(tokens) for tokens in model.tokenizer(texts, truncation=True)["input_ids"]]


def _has_fast_bfloat16(model: Any) -> bool:
    import torch

    return model.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@lru_cache(maxsize=1)
def _in_bfloat16(encoder: str) -> Any:
    return copy.deepcopy(_load(encoder)).bfloat16()


@lru_cache(maxsize=4096)
def embed_one(encoder: str, text: str) -> Floats:
    """Return the embedding of one text, [dimensions], and remember it."""
    return embed(encoder, [text])[0]
