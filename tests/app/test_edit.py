"""The edits in `impasto.edit`."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from comparisons import BLUE, RED, assert_same_latent
from impasto import edit
from impasto_training.generator import Prior


def test_truncating_a_latent_equals_drawing_it_with_that_truncation(model):
    (latent,) = model.latents(1, RED)
    (expected,) = model.latents(1, RED, psi=0.2, centre="global")

    assert_same_latent(edit.truncate(latent, 0.2, "global"), expected)


@given(t=st.floats(0, 1))
def test_blends_in_z_keep_the_priors_spread(t):
    prior = Prior(20_000)
    a, b = prior.for_seeds([0, 1])

    (blended,) = prior.blend(torch.tensor([[1 - t, t]]), torch.stack([a, b]))

    torch.testing.assert_close(blended, ((1 - t) * a + t * b) / math.hypot(1 - t, t))
    assert blended.std() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("space", ["z", "w"])
def test_interpolation_passes_through_its_stops(space, model):
    stops = model.latents([1, 1, 2], [RED, BLUE, BLUE])

    path = edit.interpolate(stops, steps=3, space=space)

    assert len(path) == 5
    for stop, reached in zip(stops, path[::2], strict=True):
        assert_same_latent(stop, reached)


def test_interpolation_blends_conditions(model):
    red, blue = model.latents([1, 1], [RED, BLUE])
    (even_mixture,) = model.latents(1, {"style": "Red,Blue"})

    _, middle, _ = edit.interpolate([red, blue], steps=3)

    torch.testing.assert_close(middle.z, red.z)
    assert_same_latent(middle, even_mixture)


def test_a_four_point_grid_has_its_corners_in_place(model):
    corners = model.latents(range(4))

    top, middle, bottom = edit.four_point(corners, steps=3)

    for corner, found in zip(corners, (top[0], top[-1], bottom[0], bottom[-1]), strict=True):
        assert_same_latent(corner, found)
    # The sum of four standard normal vectors has a deviation of two.
    torch.testing.assert_close(middle[1].z, sum(corner.z for corner in corners) / 2)


def test_mixing_takes_just_the_named_layers(model):
    base, other = model.latents([1, 2])

    mixed = edit.mix(base, other, range(2, 5))

    assert torch.equal(mixed.w, torch.cat([base.w[:2], other.w[2:5], base.w[5:]]))


def test_variations_grow_with_the_amount(model):
    (latent,) = model.latents(1, RED)

    def mean_distance(amount):
        return np.mean([(variation.w - latent.w).norm() for variation in edit.vicinity(latent, 16, amount)])

    assert mean_distance(0) < 1e-3 < mean_distance(0.2) < mean_distance(0.6)


def test_variations_across_a_field_keep_the_other_fields(model):
    (latent,) = model.latents(1, RED | {"genre": "x"})

    variations = edit.vicinity(latent, 16, across="style")

    vectors = model.schema.split(torch.stack([variation.c for variation in variations]).numpy())
    varied_fields = [name for name, values in vectors.items() if np.ptp(values, axis=0).any()]
    assert varied_fields == ["style"]


def test_class_transfer_keeps_z_and_the_other_fields(model):
    red_x, blue_x, red_any = model.latents([1, 1, 1], [RED | {"genre": "x"}, BLUE | {"genre": "x"}, RED])

    assert_same_latent(edit.transfer(red_x, BLUE), blue_x)
    assert_same_latent(edit.transfer(red_x, {"Genre": "*"}), red_any)
