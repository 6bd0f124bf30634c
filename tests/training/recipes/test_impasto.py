"""The default recipe's settings, and how it divides its parameters between the optimisers."""

import pytest
import torch

from impasto_training.engine.batches import Batch, Batches
from impasto_training.engine.loop import Loop
from impasto_training.recipes import make_recipe, parse_settings


def resolve(values, resolution=32, pictures=5000):
    return parse_settings(values).resolve(resolution, pictures)


def test_stating_one_key_of_a_section_keeps_the_recipes_defaults_for_the_others():
    stated = {"masking": {"k": None}, "network": {"z_dim": 128}, "feature_critic": {"weights": None}, "ada": {"p": 0}}
    assert resolve(stated) == resolve({}) == resolve({"recipe": "impasto"})


@pytest.mark.parametrize("resolution", [32, 64, 128, 1024])
def test_resolving_twice_changes_nothing(resolution):
    settings = resolve({}, resolution, pictures=300)
    assert resolve(settings.model_dump(), resolution, pictures=100_000) == settings


@pytest.mark.parametrize(
    ("values", "pictures", "speed_kimg", "ema_ramp"),
    [
        ({}, 5000, 100, True),
        ({}, 300, 40, True),
        ({"start_from": "models/other"}, 5000, 40, False),
        ({"recipe": "stylegan2-ada"}, 300, 500, True),
        ({"recipe": "stylegan2-ada", "start_from": "models/other"}, 300, 100, False),
    ],
)
def test_ada_and_the_average_follow_the_collection_and_the_start(values, pictures, speed_kimg, ema_ramp):
    settings = resolve(values, pictures=pictures)
    assert (settings.ada.speed_kimg, settings.ema_ramp) == (speed_kimg, ema_ramp)


def test_without_a_ramp_the_average_has_its_whole_half_life_from_the_first_step(two_classes):
    settings = parse_settings({"batch": 4, "ema_kimg": 0.004, "ema_ramp": False, "feature_critic": {"weight": 0}})
    recipe = make_recipe(settings, two_classes, torch.device("cpu"))
    before = recipe.average.constant.clone()
    recipe.generator.constant.data += 2

    recipe.after_step(0, {"real_sign": torch.zeros([])})

    torch.testing.assert_close(recipe.average.constant, before + 1)


def test_muon_gets_the_hidden_weights_and_adam_all_the_rest(two_classes):
    recipe = make_recipe(parse_settings({"feature_critic": {"weight": 0}}), two_classes, torch.device("cpu"))
    names = {parameter: name for name, parameter in recipe.generator.named_parameters()}

    groups = recipe.optimizers["generator"].param_groups
    by_muon, by_adam = ([names[parameter] for parameter in group["params"]] for group in groups)

    assert sorted(by_muon + by_adam) == sorted(names.values())
    assert {"placement.weight", "mapping.layers.0.weight", "blocks.1.convs.0.weight"} <= set(by_muon)
    assert {"constant", "mapping.embed.weight", "blocks.0.to_rgb.weight", "placement.bias"} <= set(by_adam)


def test_one_pass_gives_each_network_the_gradient_of_its_own_loss_alone(two_classes, monkeypatch):
    values = {"batch": 4, "precision": "float32", "r1_gamma": 0, "jitter": 0, "feature_critic": {"weight": 0}}
    recipe = make_recipe(parse_settings(values), two_classes, torch.device("cpu"))
    recipe.prepare(two_classes)
    batches = Batches(two_classes, recipe.schema, recipe.settings, torch.device("cpu"))
    loop = Loop(recipe, batches)
    found = {}
    for name, optimizer in recipe.optimizers.items():
        weight = recipe.get_parameter(f"{name}.blocks.0.convs.0.weight")
        monkeypatch.setattr(optimizer, "step", lambda weight=weight: found.update({weight: weight.grad.clone()}))

    loop.step(0)

    data = batches.at(0)
    for position, (weight, gradient) in enumerate(found.items()):
        rng = torch.Generator().manual_seed(loop.rng.initial_seed())
        losses, _ = recipe.both_losses(Batch(pixels=data.pixels[0], c=data.c[0], fake_c=data.fake_c[0], rng=rng))
        torch.testing.assert_close(gradient, torch.autograd.grad(losses[position], weight)[0])
    assert len(found) == 2


def test_a_generator_term_has_its_gradient_whether_or_not_it_passes_through_the_discriminator(two_classes):
    values = {"batch": 4, "precision": "float32", "feature_critic": {"weight": 0}}
    recipe = make_recipe(parse_settings(values), two_classes, torch.device("cpu"))
    recipe.prepare(two_classes)
    data = Batches(two_classes, recipe.schema, recipe.settings, torch.device("cpu")).at(0)
    constant = recipe.generator.constant
    usual_terms = recipe.generator_terms

    def with_own_terms(fake, c, heads, batch):
        return usual_terms(fake, c, heads, batch) | {"pixels": fake.square().mean(), "weights": constant.mean()}

    def batch():
        return Batch(pixels=data.pixels[0], c=data.c[0], fake_c=data.fake_c[0], rng=torch.Generator().manual_seed(0))

    recipe.generator_terms = with_own_terms
    (found, _), _ = recipe.both_losses(batch())
    # StyleGAN2-ADA's own phase takes the same loss back through both networks in one pass.
    expected, _ = recipe.generator_loss(batch())

    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, constant), torch.autograd.grad(expected, constant))
