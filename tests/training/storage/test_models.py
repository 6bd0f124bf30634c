"""Loading models, noticing damage in them, and what they give away."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import impasto
from impasto import ImpastoError
from impasto_training.storage.frequencies import MIN_POOLED_TEXTS, pool_texts


@pytest.fixture
def copied_model(model_folder):
    return shutil.copytree(model_folder, Path("copy"))


@pytest.mark.parametrize("file", ["generator", "sampling", "discriminator"])
def test_damage_in_any_file_is_noticed(file, damage, copied_model):
    damage(copied_model / f"{file}.safetensors")

    with pytest.raises(ImpastoError, match=f"damaged .{file}"):
        impasto.load(copied_model).stored.discriminator()


def test_a_card_that_does_not_fit_the_weights_or_comes_from_a_later_impasto_is_refused(copied_model):
    card = json.loads((copied_model / "model.json").read_text())
    card["settings"]["network"]["w_dim"] = 99
    for change, message in (({}, "damaged"), ({"version": 99}, "Upgrade"), ({"fingerprint": "../x"}, "fingerprint")):
        (copied_model / "model.json").write_text(json.dumps(card | change))
        with pytest.raises(ImpastoError, match=message):
            impasto.load(copied_model)


def test_a_model_loads_from_a_repository_name_but_a_local_path_never_asks_the_hub(model_folder, monkeypatch):
    asked = []

    def download(repository, **options):
        asked.append(repository)
        return model_folder

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    Path("mine").mkdir()

    assert impasto.load("someone/paintings").card == impasto.load(model_folder).card
    for path in ("models/main", "mine/two"):
        with pytest.raises(ImpastoError, match="does not exist"):
            impasto.load(path)
    assert asked == ["someone/paintings"]


def test_a_model_holds_no_rare_name_and_no_captions_embedding(gallery, model_folder):
    assert gallery.schema.field("style").rare == ("Green",)
    assert "Green" not in (model_folder / "model.json").read_text()

    captions = gallery.embeddings("utterance").take(range(len(gallery.texts("utterance"))))
    examples = impasto.load(model_folder).stored.arrays["examples.utterance"]
    assert (examples[:, 1:] @ captions.T).max() < 0.5


def test_a_tag_with_too_few_pictures_is_not_named(project):
    rows = "".join(f'{index},"sky,{"Aunt Mary" if index == 0 else "sea"}"\n' for index in range(6))
    Path("tags.csv").write_text(f"file,tags\n{rows}")
    project.cli(
        "dataset", "build", "--images", "images", "--metadata", "tags.csv", "--min-support", 2, "--resolution", 32
    )

    project.train("--kimg", 0)

    assert project.card().tags == {"tags": ["sky", "sea"]}


def test_typical_values_follow_the_datasets_frequencies(model_folder):
    drawn = impasto.load(model_folder).stored.typical(np.random.default_rng(0), 5000)

    # The gallery has 1 rare picture, 11 blue ones and 12 red ones.
    assert drawn["style"].mean(axis=0) == pytest.approx(np.array([1, 11, 12]) / 24, abs=0.02)


@given(st.integers(0, 100), st.integers(0, 100))
def test_pooling_keeps_the_count_and_mixes_enough_texts_into_each_example(private, seed):
    # With one axis for each text, an example shows which texts went into it. Row 0 is UNKNOWN.
    vectors = np.eye(1 + private, dtype=np.float32)
    counts = np.random.default_rng(seed).integers(1, 9, len(vectors))

    examples, pooled_counts = pool_texts(vectors, counts, is_public=np.arange(len(vectors)) == 0)

    assert pooled_counts.sum() == counts.sum()
    texts_in_each = np.count_nonzero(examples[:, 1:], axis=1)
    assert ((texts_in_each == 0) | (texts_in_each >= MIN_POOLED_TEXTS)).all()
    np.testing.assert_allclose(np.linalg.norm(examples, axis=1), 1, rtol=1e-5)
