"""`impasto.build`, `impasto.train` and `impasto.evaluate`, and scripts that extend them."""

import importlib
import json
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import impasto
from impasto_training.recipes.impasto import ImpastoSettings
from impasto_training.recipes.stylegan import StyleGanAda, StyleGanSettings
from makers import TINY_NETWORK, write_pictures
from projects import ROOT
from runs import IMPASTO, record_steps

PARAMS = {
    "train": IMPASTO | {"kimg": 0.016, "batch": 4, "network": TINY_NETWORK, "precision": "float32"},
    "evaluate": {"samples": 8, "adherence": {"samples": 0}, "copies": {"samples": 0}, "features": {"size": 28}},
    "scripts": {"symmetry": {"symmetry_weight": 20}},
}


@pytest.fixture(autouse=True)
def dataset():
    """Make a project with a tiny dataset in data/dataset."""
    Path("params.yaml").write_text(json.dumps(PARAMS))
    write_pictures("pictures", [f"{'ab'[index % 2]}/{index}.png" for index in range(16)])
    return impasto.build("pictures", resolution=32, min_support=1)


@pytest.fixture
def import_example(monkeypatch, tmp_path):
    """Copy the example into the project. Return a function that imports it afresh, with the files as they are now."""
    shutil.copy(ROOT / "examples/symmetry.py", "symmetry.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("symmetry", "helper"):
            sys.modules.pop(name, None)

    def import_afresh():
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("symmetry")

    yield import_afresh
    forget()


def test_keywords_override_params_section_by_section(dataset):
    model = impasto.train(dataset, out="m", kimg=0.008, network={"w_dim": 8})
    network = model.card.settings.network
    assert (model.card.images_seen, network.w_dim, network.z_dim) == (8, 8, TINY_NETWORK["z_dim"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: impasto.build("pictures", resolutoin=32), "resolutoin: unknown setting"),
        (lambda: impasto.train(kimgs=1), "kimgs: unknown setting"),
        (lambda: impasto.train(kimg=1, minutes=1), "not both"),
        (lambda: impasto.train(section="other"), "no entry 'other'.*symmetry"),
        (lambda: impasto.train(recipe=dict), "must be a subclass"),
        (lambda: impasto.train(recipe=StyleGanAda, section="symmetry"), "symmetry_weight: unknown setting"),
        (lambda: impasto.evaluate(sample=8), "sample: unknown setting"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(impasto.ImpastoError, match=message):
        call()


def test_the_example_adds_a_loss_and_a_metric_and_its_model_opens_without_it(import_example, capsys):
    runpy.run_path("symmetry.py", run_name="__main__")
    assert "Asymmetry: " in capsys.readouterr().out
    assert "asymmetry" in json.loads(Path("metrics/symmetric.json").read_text())
    assert pd.read_csv("reports/symmetric/training/curves.csv")["generator_symmetry"].iloc[-1] > 0

    Path("symmetry.py").unlink()
    model = impasto.load("models/symmetric@latest")
    assert type(model.card.settings) is ImpastoSettings
    assert model.card.settings.script.settings == {"symmetry_weight": 20}
    assert model.card.fingerprint != impasto.train(out="plain").card.fingerprint


def test_a_scripts_run_resumes_until_its_code_or_settings_change(import_example, monkeypatch):
    def steps_of_training(**settings):
        steps = record_steps(monkeypatch)
        impasto.train(recipe=import_example().SymmetricGan, **settings)
        return steps

    Path("helper.py").write_text("SCALE = 1\n")
    Path("symmetry.py").write_text(Path("symmetry.py").read_text() + "import helper\n")
    assert steps_of_training(kimg=0.008) == [0, 1]
    assert steps_of_training(kimg=0.012) == [2]
    assert steps_of_training(kimg=0.012, symmetry_weight=3) == [0, 1, 2]
    Path("helper.py").write_text("SCALE = 2\n")
    assert steps_of_training(kimg=0.012) == [0, 1, 2]
    Path("symmetry.py").write_text(Path("symmetry.py").read_text().replace("flip(3)", "flip(2)"))
    assert steps_of_training(kimg=0.012) == [0, 1, 2]

    steps = record_steps(monkeypatch)
    assert impasto.train(kimg=0.012).card.settings.script is None
    assert steps == [0, 1, 2]


def test_a_recipe_from_a_notebook_is_never_resumed(monkeypatch, caplog):
    recipe = type("InNotebook", (StyleGanAda,), {"__module__": "a_notebook"})
    steps = record_steps(monkeypatch)
    for _ in range(2):
        impasto.train(recipe=recipe, kimg=0.004)
    assert steps == [0, 0]
    assert "never resumed" in caplog.text


def test_a_script_cannot_store_networks_that_impasto_could_not_open():
    class OtherSettings(StyleGanSettings):
        def make_generator(self, schema, resolution):
            raise AssertionError

    class OtherGan(StyleGanAda):
        settings_class = OtherSettings

    with pytest.raises(impasto.ImpastoError, match="would not open without your code"):
        impasto.train(recipe=OtherGan)
