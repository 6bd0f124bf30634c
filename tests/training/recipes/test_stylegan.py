"""The StyleGAN2-ADA recipe, as published and with its added losses."""

from pathlib import Path

import numpy as np
import pytest
import torch

from makers import STEERING, TINY_NETWORK
from runs import AIDED, colour_contrast, forget_runs, make_loop, train_tiny


def test_regularisers_are_lazy_and_slow_their_optimisers(gallery):
    loop = make_loop(gallery, learning_rate=0.001)
    logged = [loop.step(step) for step in range(20)]
    assert [step for step, numbers in enumerate(logged) if "r1_penalty" in numbers] == [0, 16]
    assert [step for step, numbers in enumerate(logged) if "path_length_penalty" in numbers] == [0, 4, 8, 12, 16]
    rates = {network: optimizer.defaults["lr"] for network, optimizer in loop.recipe.optimizers.items()}
    assert rates == pytest.approx({"generator": 0.001 * 4 / 5, "discriminator": 0.001 * 16 / 17})


def test_the_average_moves_half_way_in_one_half_life(gallery):
    loop = make_loop(gallery, batch=4, ema_kimg=0.004)
    recipe = loop.recipe
    before = recipe.average.constant.clone()
    loop.step(100)  # By this step the half-life has ramped up.
    assert not torch.equal(recipe.generator.constant, before)
    torch.testing.assert_close(recipe.average.constant, (before + recipe.generator.constant) / 2, atol=1e-6, rtol=0)


@pytest.mark.parametrize("resolution", [64, 256, 1024])
def test_a_step_runs_at_any_resolution(resolution, gallery):
    class OneBlackPicture:
        schema = gallery.schema

        def __init__(self):
            self.resolution = resolution

        def __len__(self):
            return 1

        def images(self, items):
            return np.zeros((len(items), resolution, resolution, 3), np.uint8)

    network = TINY_NETWORK | {"channel_base": 1024}
    numbers = make_loop(OneBlackPicture(), conditions=[], batch=1, ada={"p": 1}, network=network).step(0)
    assert len(numbers) == 7
    assert all(value.isfinite() for value in numbers.values())


@pytest.mark.parametrize("batch", [1, 3])
def test_any_batch_can_be_steered(batch, two_classes):
    loop = make_loop(two_classes, batch=batch, **STEERING)
    before = loop.recipe.generator.constant.clone()
    numbers = loop.step(1)
    assert all(value.isfinite() for value in numbers.values())
    assert not torch.equal(loop.recipe.generator.constant, before)


def test_each_term_is_reported_and_the_terms_add_up_to_the_loss(two_classes):
    numbers = make_loop(two_classes, **STEERING).step(1)
    terms_by_network = {
        "generator": ["adversarial", "adherence", "variety"],
        "discriminator": ["adversarial", "mismatch"],
    }
    for network, terms in terms_by_network.items():
        torch.testing.assert_close(sum(numbers[f"{network}_{term}"] for term in terms), numbers[f"{network}_loss"])


@pytest.mark.parametrize("conditions", [None, []])
def test_a_run_with_the_feature_critic_resumes_and_stores_no_resnet(conditions, two_classes):
    train_tiny(two_classes, "parts", kimg=0.008, conditions=conditions, **AIDED)
    parts = train_tiny(two_classes, "parts", kimg=0.016, conditions=conditions, **AIDED)
    forget_runs()
    whole = train_tiny(two_classes, "whole", kimg=0.016, conditions=conditions, **AIDED)
    assert parts.card.fingerprint == whole.card.fingerprint
    assert whole.discriminator().critic.heads[2].mean.any()
    assert Path("whole/discriminator.safetensors").stat().st_size < 1e6
    assert train_tiny(two_classes, "plain", kimg=0.008, start_from="whole").discriminator().critic is None


@pytest.mark.parametrize("aids", [{}, AIDED], ids=["published", "aided"])
def test_adversarial_training_learns_a_condition(aids, gallery):
    settings = aids | {"conditions": ["style"], "masking": {"p": 0}, "path_length_weight": 0, "r1_gamma": 1}
    model = train_tiny(gallery, "m", kimg=2.4, batch=8, learning_rate=0.005, **settings)
    assert colour_contrast(model.generator) > 0.5
