"""Bringing models in and taking them out."""

import json
import os
import pickle
import shutil
import sys
import types
from collections import OrderedDict
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file

import impasto
from impasto_training.ops.parity import relative_error
from impasto_training.storage.models import load_model
from impasto_training.train import train
from makers import build_dataset, tiny_settings, write_csv, write_pictures

CPU = torch.device("cpu")


@pytest.fixture
def write_pickle(monkeypatch):
    """Pickles state dicts in the layout of the original's files, whose source code must never run."""
    persistence = types.ModuleType("torch_utils.persistence")

    def restore(meta):
        raise AssertionError("the pickle's own loader ran")

    restore.__module__, restore.__qualname__ = persistence.__name__, "_reconstruct_persistent_obj"
    persistence._reconstruct_persistent_obj = restore
    monkeypatch.setitem(sys.modules, "torch_utils", types.ModuleType("torch_utils"))
    monkeypatch.setitem(sys.modules, persistence.__name__, persistence)

    class Network:
        def __init__(self, tensors, **attributes):
            children = {key.partition(".")[0] for key in tensors if "." in key}
            own = OrderedDict((key, torch.nn.Parameter(t)) for key, t in tensors.items() if "." not in key)
            layer = {"bias_gain": 0.01, "conv_clamp": 256, "act_gain": np.sqrt(2), "_hooks": set()}
            modules = {
                c: Network({k[len(c) + 1 :]: t for k, t in tensors.items() if k.startswith(f"{c}.")}) for c in children
            }
            self.state = {"_parameters": own, "_buffers": OrderedDict(), "_modules": modules, **layer, **attributes}

        def __reduce__(self):
            return restore, ({"module_src": "import os; os.mkdir('ran')", "state": self.state},)

    def write(networks, **attributes):
        Path("net.pkl").write_bytes(pickle.dumps({name: Network(t, **attributes) for name, t in networks.items()}))

    return write


def test_an_imported_oracle_network_gives_the_oracles_images(shared, write_pickle, cli):
    oracle = load_file(shared / "data/oracle/oracle.safetensors")
    config = json.loads((shared / "data/oracle/config.json").read_text())
    networks = {name: {k[2:]: t for k, t in oracle.items() if k.startswith(f"{name[0]}.")} for name in ("G_ema", "D")}
    write_pickle(networks, **{key: config["G"][key] for key in ("z_dim", "w_dim", "c_dim", "img_resolution")})
    cli("import", "net.pkl")
    stored, c = load_model(Path("models/net"), CPU), torch.nn.functional.pad(oracle["in.c"], (1, 0))
    images = stored.generator.synthesize(stored.generator.map(oracle["in.z"], c))
    assert relative_error(images, oracle["out.img"]) < 1e-4
    assert relative_error(stored.discriminator()(oracle["in.real"], c).detach(), oracle["out.logits_real"][:, 0]) < 1e-4
    (centre,) = impasto.load("models/net").latents(0, {"class": "3"}, psi=0, centre="global")
    torch.testing.assert_close(centre.w[0].cpu(), oracle["G.mapping.w_avg"])
    assert not Path("ran").exists()


class RunsCode:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"G_ema": RunsCode()}), "mkdir, which is neither a tensor nor a known container"),
        (b"cdnnlib.tflib.network\nNetwork\n.", "TensorFlow"),
        (pickle.dumps({"weights": torch.ones(2)}), "no generator called G_ema"),
        (pickle.dumps({"weights": torch.ones(2)})[:-20], "was not imported"),
        (b"<html>", "was not imported"),
    ],
    ids=["code", "tensorflow", "other", "cut short", "html"],
)
def test_any_other_pickle_is_refused_unrun(content, message, cli):
    Path("net.pkl").write_bytes(content)
    assert message in cli("import", "net.pkl", status=2)
    assert [path.name for path in Path().iterdir()] == ["net.pkl"]


def test_another_architecture_is_refused(write_pickle, cli):
    write_pickle({"G_ema": {"synthesis.input.weight": torch.ones(2)}}, z_dim=2, w_dim=2, c_dim=0, img_resolution=32)
    assert "no standard StyleGAN2" in cli("import", "net.pkl", status=2)


def start(dataset, source, out, **settings):
    train(
        tiny_settings(**{"kimg": 0, "start_from": source and str(source)} | settings),
        dataset.path,
        Path(out),
        Path("r"),
        False,
        CPU,
    )
    return impasto.load(out, "cpu")


def assert_same_pictures(a, b, conditions, other=None):
    torch.testing.assert_close(
        a.latents(3, conditions, 1)[0].w, b.latents(3, conditions if other is None else other, 1)[0].w
    )
    assert (
        np.abs(
            np.asarray(a.generate(3, conditions, 1)[0], int)
            - b.generate(3, conditions if other is None else other, 1)[0]
        ).max()
        <= 1
    )


def test_fine_tuning_keeps_the_rows_that_both_vocabularies_share(model_folder):
    write_pictures("images", ["a.png", "b.png"])
    write_csv("m.csv", [["id", "style", "class", "tags"], ["a", "red", "new", "sky"], ["b", "Amber", "new", ""]])
    dataset, old = build_dataset(metadata="m.csv"), impasto.load(model_folder, "cpu")
    new = start(dataset, model_folder, "new")
    assert new.schema.field("style").values == ("Amber", "red")
    for conditions in ({}, {"style": "Red", "tags": "sky"}, {"style": "UNKNOWN"}):
        assert_same_pictures(old, new, conditions)
    images = torch.randn(4, 3, 32, 32)
    logits = [
        load_model(m.path, CPU).discriminator()(images, m.encode({"style": "Red"}).expand(4, -1)) for m in (old, new)
    ]
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)
    assert start(dataset, model_folder, "new", kimg=0.02).card.fingerprint != new.card.fingerprint


def test_fine_tuning_goes_to_and_from_an_unconditional_model(gallery, model_folder):
    plain = start(gallery, model_folder, "plain", conditions=[])
    assert_same_pictures(impasto.load(model_folder, "cpu"), plain, {})
    assert_same_pictures(plain, start(gallery, "plain", "again"), {}, {"style": "Red"})
    tuned = start(gallery, "plain", "again", kimg=0.02)
    assert not torch.equal(*(tuned.latents(0, {"style": style})[0].w for style in ("Red", "Blue")))
    with pytest.raises(impasto.ImpastoError, match="would replace"):
        start(gallery, "plain", "plain")


def test_onnx_runtime_gives_our_images(model_folder, cli):
    cli("export", model_folder, "--out", "model.onnx")
    model = impasto.load(model_folder, "cpu")
    z, c = model.generator.prior.for_seeds(range(5)), model.space.typical(5, 0)
    session = onnxruntime.InferenceSession("model.onnx")
    expected = model.generator.synthesize(model.generator.map(z, c))
    for count in (1, 5):
        (images,) = session.run(["image"], {"z": z[:count].numpy(), "c": c[:count].numpy()})
        np.testing.assert_allclose(images, expected[:count], atol=1e-3)


def test_a_model_loads_from_a_repository_name_but_a_local_path_never_asks_the_hub(model_folder, monkeypatch):
    asked = []
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, **_: asked.append(name) or model_folder)
    assert impasto.load("someone/paintings").card == impasto.load(model_folder).card
    shutil.copytree(model_folder, "mine/one")
    for path in ("models/main", "mine/two"):
        with pytest.raises(impasto.ImpastoError, match="does not exist"):
            impasto.load(path)
    assert asked == ["someone/paintings"]
