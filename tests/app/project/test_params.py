"""params.yaml is validated, each model overrides it, and every setting is documented."""

import pytest

from impasto.project.params import load_params, parse_params, preset_text
from impasto_core.errors import ImpastoError
from impasto_training.recipes import RECIPES, parse_settings
from projects import ROOT


def test_a_model_overrides_only_the_settings_that_it_names():
    params = parse_params("train: {learning_rate: 1e-3, ada: {p: 0.5}}\nmodels: {b: {ada: {target: null}}}")
    settings = params.training("b")
    assert (settings.learning_rate, settings.ada.p, settings.ada.target) == (0.001, 0.5, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {network: {chanel_max: 3}}", "train.network.chanel_max: unknown setting"),
        ("models: {main: {kimgs: 3}}", "models.main.kimgs: unknown setting"),
        ("dataset: {resolution: 100}", "dataset.resolution.*32, 64"),
        ("models: {'a; rm b': {}}", "cannot name a model"),
        ("train: {seed: 1, seed: 2}", "duplicate key"),
        ("[1", "not valid YAML"),
    ],
)
def test_a_wrong_setting_is_named(text, message):
    with pytest.raises(ImpastoError, match=message):
        parse_params(text)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("dataset build", "no images at data/images"),
        ("dataset build --min-support 0", "min_support"),
        ("crawl wikiart --base-url http://127.0.0.1:1", "--artemis"),
        ("train", "data/dataset is not an Impasto dataset"),
        ("train --name other", "no model 'other'"),
        ("evaluate", "models/main is not an Impasto model"),
        ("check", "no record"),
    ],
)
def test_a_mistake_outside_a_project_gets_status_2(command, message, cli):
    assert message in cli(*command.split(), status=2)


def test_every_setting_is_documented():
    def keys(values):
        return [key for name, value in values.items() for key in (keys(value) if isinstance(value, dict) else [name])]

    manual = (ROOT / "docs/settings.md").read_text()
    names = keys(parse_params("").model_dump(exclude={"models"}))
    for recipe in RECIPES:
        # Impasto fills in `script` itself.
        names += keys(parse_settings({"recipe": recipe}).model_dump(exclude={"script"}))
    assert [name for name in names if f"{name}`" not in manual] == []


@pytest.mark.parametrize("text", ["train: {seed: 0}", preset_text("folder")], ids=["one line", "folder preset"])
def test_there_is_one_set_of_defaults(text):
    params = parse_params(text)
    without_a_file = load_params()
    assert params.training("main") == without_a_file.training("main")
    assert (params.dataset, params.evaluate) == (without_a_file.dataset, without_a_file.evaluate)


def test_the_paper_preset_names_the_published_recipe():
    settings = parse_params(preset_text("paper")).training("GAN_T").resolve(resolution=512, pictures=80_000)
    assert (settings.recipe, settings.learning_rate, settings.feature_critic.weight) == ("stylegan2-ada", 0.0025, 0)
