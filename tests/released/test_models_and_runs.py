"""Released models and runs under what came after them: other defaults, history, checks for damage, and sharing."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import impasto
from impasto import tuning
from impasto_dataset import Dataset
from impasto_training.storage.sharing import copy_for_sharing

pytestmark = pytest.mark.usefixtures("released_project")


def zero_tail(path):
    contents = Path(path).read_bytes()
    kept = len(contents) * 3 // 4
    Path(path).write_bytes(contents[:kept].ljust(len(contents), b"\0"))


def test_a_run_keeps_its_recipe_and_every_key_that_params_yaml_leaves_out(cli):
    Path("params.yaml").write_text("train: {kimg: 0.044}")

    output = cli("train", "--device", "cpu")

    assert 'It keeps recipe: "stylegan2-ada"' in output
    assert "Resuming at 0.04 kimg" in output
    assert "Resuming at 0.044 kimg" in cli("train", "--kimg", 0.048, "--device", "cpu")


def test_a_run_whose_params_yaml_names_no_recipe_ends_with_the_released_weights(cli):
    params = Path("params.yaml")
    params.write_text(params.read_text().replace("  recipe: stylegan2-ada\n", ""))

    assert "Resuming at 0.04 kimg" in cli("train", "--name", "main", "--kimg", 0.048, "--device", "cpu")

    expected = load_file(Path(__file__).with_name("resumed.safetensors"))
    torch.testing.assert_close(load_file("models/main/generator.safetensors"), expected, atol=1e-4, rtol=1e-4)


def test_another_model_does_not_inherit_what_a_run_may_have_stated(cli):
    assert "masking.p has changed" in cli("train", "--name", "unmasked", "--out", "new", "--kimg", 0)


def test_a_replaced_model_stays_for_its_pictures(cli):
    cli("train", "--name", "main", "--kimg", 0.04, "--device", "cpu")

    assert "is used in place of" in cli("regenerate", "models/main", "pictures/seed0001.png", "--out", "again.png")


def test_a_model_that_training_would_only_reproduce_keeps_its_fingerprint(cli):
    card = Path("models/logo/model.json").read_bytes()

    cli("train", "--name", "logo", "--device", "cpu")

    assert Path("models/logo/model.json").read_bytes() == card


def test_zeroed_weights_are_noticed_without_checksums(cli):
    zero_tail("models/main/generator.safetensors")
    assert "is damaged" in cli("generate", "models/main", "--out", "new", status=2)

    zero_tail(next(Path(".impasto/checkpoints").glob("*/step-*")))
    assert "is damaged" in cli("train", "--name", "main", "--kimg", 0.04, "--device", "cpu")


def test_a_shared_copy_draws_the_same_pictures_without_captions_or_rare_names(cli):
    dataset = Dataset("data/dataset")
    (rare_name, *_) = dataset.schema.field("style").rare
    captions = dataset.embeddings("utterance").take(range(len(dataset.texts("utterance"))))

    def closest_caption(folder):
        examples = impasto.load(folder).stored.arrays["examples.utterance"]
        return (examples[:, 1:] @ captions.T).max()

    copy_for_sharing(Path("models/main"), Path("shared"), with_discriminator=False)

    assert closest_caption("models/main") == pytest.approx(1, abs=1e-4)
    assert closest_caption("shared") < 0.9
    assert json.dumps(rare_name) in Path("models/main/model.json").read_text()
    assert json.dumps(rare_name) not in Path("shared/model.json").read_text()
    original, shared = (impasto.load(folder, "cpu") for folder in ("models/main", "shared"))
    assert shared.card.fingerprint == original.card.fingerprint
    conditions = {"tags": original.card.tags["tags"][0]}
    np.testing.assert_allclose(
        *(np.asarray(model.generate(1, conditions)[0], int) for model in (original, shared)), atol=1
    )


def test_a_model_tuned_from_a_released_one_holds_no_captions():
    original = impasto.load("models/main", "cpu")

    tuned = tuning._store(original.generator, original, Path("tuned"))

    similarities = (
        tuned.stored.arrays["examples.utterance"][:, 1:] @ original.stored.arrays["examples.utterance"][:, 1:].T
    )
    assert similarities.max() < 0.9
