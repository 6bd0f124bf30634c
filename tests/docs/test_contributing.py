"""The worked example of the contributors' page runs as it is written."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd

from impasto_training.recipes import RECIPES
from makers import TINY_NETWORK
from projects import ROOT, edit_params


def test_the_example_loss_passes_its_test_and_is_trained_with(cli, gallery, monkeypatch):
    page = (ROOT / "docs/contributing.md").read_text("utf-8")
    recipe_source, test_source = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (params,) = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)

    recipe_module = ModuleType("impasto_training.recipes.smooth")
    monkeypatch.setitem(sys.modules, recipe_module.__name__, recipe_module)
    exec(recipe_source, vars(recipe_module))
    monkeypatch.setitem(RECIPES, "smooth", recipe_module.SmoothGan)
    example_test = {}
    exec(test_source, example_test)
    Path("params.yaml").write_text(params)
    edit_params(train={"kimg": 0.008, "batch": 4, "network": TINY_NETWORK})

    example_test["test_a_ramp_varies_by_its_slope"]()
    cli("train", "--name", "smooth", "--dataset", gallery.path)

    curves = pd.read_csv("reports/smooth/training/curves.csv")
    assert (curves["generator_smoothness"].dropna() > 0).any()
