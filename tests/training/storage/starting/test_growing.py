"""A model can start from one of a lower resolution."""

import numpy as np
import pytest
import scipy.signal
import torch

import impasto
from impasto_core.errors import ImpastoError
from makers import build_dataset
from runs import IMPASTO, record_steps, train_tiny


def enlarged(images):
    """Double the side of images [N, 3, H, H] by linear interpolation, with zeros beyond the border."""
    taps = np.array([1, 3, 3, 1]) / 4
    for axis in (2, 3):
        images = scipy.signal.upfirdn(taps, images, up=2, axis=axis)
    return images[:, :, 1:-1, 1:-1]


def draw(generator):
    z = generator.prior.for_seeds(range(3))
    c = torch.eye(generator.schema.width)
    return generator.synthesize(generator.map(z, c)).numpy()


@pytest.mark.parametrize("recipe", [{"recipe": "stylegan2-ada"}, IMPASTO], ids=["stylegan2-ada", "impasto"])
@pytest.mark.parametrize("doublings", [1, 2])
def test_a_grown_model_first_draws_the_smaller_ones_pictures_enlarged(two_classes, recipe, doublings):
    small = train_tiny(two_classes, "small", **recipe)
    large_dataset = build_dataset("large-dataset", resolution=32 * 2**doublings)

    large = train_tiny(large_dataset, "large", kimg=0, start_from="small", network={"channel_base": 512}, **recipe)

    expected = draw(small.generator)
    for _ in range(doublings):
        expected = enlarged(expected)
    np.testing.assert_allclose(draw(large.generator), expected, atol=1e-3)
    assert small.generator.settings.channels(32)[32] == 4
    assert large.generator.settings.channels(64)[32] == 16


def test_a_grown_model_learns_with_its_new_block_and_its_run_resumes(two_classes, monkeypatch):
    train_tiny(two_classes, "small", **IMPASTO)
    large_dataset = build_dataset("large-dataset", resolution=64)
    train_tiny(large_dataset, "large", kimg=0.008, start_from="small", **IMPASTO)
    steps = record_steps(monkeypatch)

    large = train_tiny(large_dataset, "large", kimg=0.016, start_from="small", **IMPASTO)

    assert steps == [2, 3]
    assert large.generator.blocks[-1].to_rgb.weight.abs().min() > 0
    settings = impasto.load("large", "cpu").stored.card.settings
    assert (settings.ema_ramp, settings.ema_kimg) == (True, 10)


def test_a_model_cannot_shrink(two_classes):
    train_tiny(build_dataset("large-dataset", resolution=64), "large", kimg=0)
    with pytest.raises(ImpastoError, match=r"cannot shrink.*--resolution 64"):
        train_tiny(two_classes, "small", start_from="large")


def test_a_logo_recipe_cannot_grow(two_classes):
    train_tiny(two_classes, "small", recipe="dcgan-lc", kimg=0)
    with pytest.raises(ImpastoError, match="dcgan-lc cannot grow to 64 px"):
        train_tiny(build_dataset("large-dataset", resolution=64), "large", recipe="dcgan-lc", start_from="small")
