"""Importing NVIDIA's pickles, without running anything in them."""

import json
import os
import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

import impasto
from impasto_training.ops.parity import relative_error
from pickled import Network, random_generator, write_pickle


class RunsCode:
    """An ordinary unpickler would make the folder `ran`."""

    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_an_imported_oracle_network_gives_the_oracles_images_and_logits(shared, cli):
    oracle = load_file(shared / "data/oracle/oracle.safetensors")
    config = json.loads((shared / "data/oracle/config.json").read_text())
    sizes = {key: config["G"][key] for key in ("z_dim", "w_dim", "c_dim", "img_resolution")}

    def network(prefix):
        return Network({key.removeprefix(prefix): oracle[key] for key in oracle if key.startswith(prefix)}, **sizes)

    cli("import", write_pickle({"G_ema": network("G."), "D": network("D.")}))

    model = impasto.load("models/net", "cpu")
    c = F.pad(oracle["in.c"], (1, 0))
    images = model.generator.synthesize(model.generator.map(oracle["in.z"], c))
    logits = model.stored.discriminator()(oracle["in.real"], c).detach()
    assert relative_error(images, oracle["out.img"]) < 1e-4
    assert relative_error(logits, oracle["out.logits_real"][:, 0]) < 1e-4
    assert not Path("ran").exists()


def test_an_imported_mapping_network_computes_the_published_formula():
    original = random_generator(classes=3)
    mapping = original.state["_modules"]["mapping"].state
    embed, dense = (mapping["_modules"][name].state["_parameters"] for name in ("embed", "fc0"))
    z = torch.from_numpy(np.random.RandomState(7).randn(8)).float()
    embedding = embed["weight"][:, 2] / 3**0.5 + embed["bias"]
    inputs = torch.cat([part / part.square().mean().sqrt() for part in (z, embedding)])
    expected = 2**0.5 * F.leaky_relu(0.01 * (dense["weight"] @ inputs / 4 + dense["bias"]), 0.2)

    model = impasto.load(write_pickle({"G_ema": original}), "cpu")

    (latent,) = model.latents(7, {"class": "2"}, psi=1)
    (centre,) = model.latents(7, psi=0, centre="global")
    torch.testing.assert_close(latent.w[0], expected.detach())
    torch.testing.assert_close(centre.w[0], mapping["_parameters"]["w_avg"].detach())


def test_a_pickle_works_wherever_a_model_does(two_classes, cli):
    write_pickle({"G_ema": random_generator(colours=1)})
    cli("import", "net.pkl", "--out", "imported")

    assert "imported" in cli("info", "net.pkl")
    cli("generate", "net.pkl", "--seeds", 0, "--out", "pictures")
    cli("regenerate", "imported", "pictures/seed0000.png", "--out", "again.png")
    cli("train", "--from", "net.pkl", "--dataset", two_classes.path, "--kimg", 0, "--out", "tuned")

    assert Path("again.png").read_bytes() == Path("pictures/seed0000.png").read_bytes()
    assert impasto.load("tuned").card.settings.start_from == impasto.load("imported").card.fingerprint
    grey = np.asarray(impasto.load("net.pkl").generate(0)[0])
    assert (grey == grey[..., :1]).all()


@pytest.mark.parametrize(
    "discriminator",
    [RunsCode(), torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)), np.ones(3), OrderedDict()],
    ids=["code", "another network", "array", "dictionary"],
)
def test_an_unknown_discriminator_is_left_out_and_not_run(discriminator, cli):
    output = cli("import", write_pickle({"G_ema": random_generator(), "D": discriminator}))

    assert "The discriminator is left out" in output
    assert impasto.load("models/net").stored.discriminator() is None
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("generator", "reason"),
    [
        (random_generator(constant=(4, 6)), "48 x 32 px"),
        (random_generator(constant=(6, 6)), "48 px wide"),
        (random_generator(colours=4), "4 channels (RGBA)"),
        (Network({"synthesis.input.weight": torch.ones(2)}), "StyleGAN3"),
        (Network({"features.weight": torch.ones(2)}), "no standard StyleGAN2"),
        (RunsCode(), "mkdir, which Impasto does not know and will not run"),
    ],
    ids=["not square", "no power of two", "alpha", "StyleGAN3", "another architecture", "code"],
)
def test_a_generator_that_cannot_be_imported_gets_the_true_reason(generator, reason, cli):
    assert reason in cli("import", write_pickle({"G_ema": generator}), status=2)
    assert [path.name for path in Path().iterdir()] == ["net.pkl"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"cdnnlib.tflib.network\nNetwork\n.", "TensorFlow"),
        (pickle.dumps({"weights": torch.ones(2)}), "no generator called G_ema"),
        (pickle.dumps({"weights": torch.ones(2)})[:-20], "was not imported"),
        (b"<html>", "was not imported"),
    ],
    ids=["tensorflow", "other", "cut short", "html"],
)
def test_any_other_file_is_refused(contents, message, cli):
    Path("net.pkl").write_bytes(contents)

    assert message in cli("import", "net.pkl", status=2)
