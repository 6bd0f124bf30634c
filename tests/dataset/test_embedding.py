"""Many texts take a faster way through the encoder, to the same embeddings."""

import itertools

import numpy as np
import pytest

from impasto_dataset import embedding


@pytest.mark.parametrize("bfloat16", [False, True])
def test_many_texts_keep_their_order_and_their_embeddings(bfloat16, gallery, monkeypatch):
    encoder = gallery.schema.text_encoder
    words = ["sky", "a melancholic harbour at dusk", "Zzyzx", "it is red"]
    texts = [" and ".join(pair) for pair in itertools.permutations(words, 2)]
    exact = embedding.embed(encoder, texts)
    monkeypatch.setattr(embedding, "MANY_TEXTS", 10)
    monkeypatch.setattr(embedding, "BATCH", 5)
    monkeypatch.setattr(embedding, "_has_fast_bfloat16", lambda model: bfloat16)

    fast = embedding.embed(encoder, texts)

    assert fast.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(fast, axis=1), 1, atol=1e-5)
    assert (fast * exact).sum(axis=1).min() > (0.999 if bfloat16 else 0.99999)
    # One text still goes through the float32 model.
    np.testing.assert_allclose(embedding.embed(encoder, texts[:1]), exact[:1], atol=1e-5)
