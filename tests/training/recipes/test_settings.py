"""How the settings of a recipe are chosen, checked and resolved."""

import pytest

from impasto_core.errors import ImpastoError
from impasto_training.recipes import RECIPES, parse_settings, validate_settings


def test_keys_of_other_recipes_are_left_out():
    shared = {"r1_gamma": 3, "logo": {"width": 16}}
    assert parse_settings(shared | {"recipe": "iwgan"}) == parse_settings({"recipe": "iwgan", "logo": {"width": 16}})
    assert "logo" not in parse_settings(shared | {"recipe": "stylegan2-ada"}).model_dump()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"recipe": "iwgan", "gamma": 1}, "train.gamma: unknown setting"),
        ({"recipe": "stylegan2-ada", "logo": {"widht": 16}}, "train.logo.widht: unknown setting"),
        ({"recipe": "iwgan", "r1_gamma": -1}, "train.r1_gamma: Input should be greater"),
        ({"recipe": "stylegan3"}, "no recipe 'stylegan3'.*stylegan2-ada"),
        ({"recipe": ["iwgan"]}, "no recipe"),
    ],
)
def test_a_wrong_key_is_named_whichever_recipe_it_belongs_to(values, message):
    with pytest.raises(ImpastoError, match=message):
        validate_settings(values, "params.yaml", section="train")


@pytest.mark.parametrize("recipe", RECIPES)
def test_resolved_settings_survive_being_stored_and_resolved_again(recipe):
    settings = parse_settings({"recipe": recipe}).resolve(resolution=32, pictures=1000)
    stored = parse_settings(settings.model_dump(mode="json"))
    assert stored.resolve(resolution=32, pictures=50_000).model_dump() == settings.model_dump()


@pytest.mark.parametrize(
    ("recipe", "resolution", "published"),
    [
        ("stylegan2-ada", 256, {"batch": 32, "learning_rate": 0.0025, "r1_gamma": 0.4096, "ema_kimg": 10}),
        ("dcgan-lc", 32, {"batch": 64, "learning_rate": 0.0004, "ema_kimg": 0}),
        ("iwgan-lc", 64, {"batch": 64, "learning_rate": 0.0001, "ema_kimg": 0}),
    ],
)
def test_the_defaults_are_the_published_settings(recipe, resolution, published):
    settings = parse_settings({"recipe": recipe}).resolve(resolution, pictures=1000)
    assert settings.model_dump(include=set(published)) == pytest.approx(published)
