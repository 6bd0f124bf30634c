"""The generator whose start and noise follow from w."""

import pytest
import torch

from impasto_dataset.schema import Schema
from impasto_training.models.placed import PlacedStyleGan
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan

SIZES = NetworkSettings(z_dim=32, w_dim=32, channel_base=512, channel_max=8)


@pytest.fixture
def generator():
    torch.manual_seed(0)
    return PlacedStyleGan(SIZES, Schema(), 128)


def random_w(generator, count):
    return generator.map(torch.randn(count, SIZES.z_dim), torch.zeros(count, 0)).detach()


def test_without_placement_and_noise_it_is_stylegan2(generator):
    plain = StyleGan(SIZES, Schema(), 128)
    plain.load_state_dict(generator.state_dict(), strict=False)
    w = random_w(generator, 2)
    assert not torch.allclose(generator.synthesize(w, "none"), plain.synthesize(w, "none"), atol=0.01)

    torch.nn.init.zeros_(generator.placement.weight)
    torch.testing.assert_close(generator.synthesize(w, "none"), plain.synthesize(w, "none"))


def test_coarse_fields_are_the_same_in_training_and_in_sampling(generator):
    w = random_w(generator, 3)
    in_training = generator.noise_fields(w, torch.Generator().manual_seed(1))
    in_sampling = generator.noise_fields(w, "const")

    sides_that_agree = [a.shape[2] for a, b in zip(in_training, in_sampling, strict=True) if torch.equal(a, b)]
    assert sides_that_agree == [4, 8, 8, 16, 16, 32, 32, 64, 64]


def test_fields_have_unit_variance_differ_between_seeds_and_change_smoothly(generator):
    w = random_w(generator, 64)
    fields = generator.noise_fields(w, "const")[5].flatten(1)
    nearby_fields = generator.noise_fields(w.lerp(w.roll(1, 0), 0.02), "const")[5].flatten(1)

    assert fields.var().item() == pytest.approx(1, abs=0.1)
    assert torch.cosine_similarity(fields, fields.roll(1, 0)).mean().abs() < 0.15
    assert torch.cosine_similarity(fields, nearby_fields).mean() > 0.99
