"""Finding the latents of pictures."""

import numpy as np
import pytest
import torch

from comparisons import BLUE, RED, pixels, redness
from impasto import edit
from impasto.directions import Direction
from impasto.inversion import invert


@pytest.mark.parametrize("space", ["w", "w+", "p+"])
def test_inversion_recovers_the_models_own_samples_and_they_can_be_edited(space, model):
    pictures = model.generate([5, 6], [RED, BLUE])

    red, blue = invert(model, pictures, space, steps=40)

    assert max(red.origin["lpips"], blue.origin["lpips"]) < 0.05
    errors = np.abs(pixels(pictures) - pixels(model.pictures([red, blue])))
    assert errors.mean(axis=(1, 2, 3)).max() < 5
    layers_share_a_vector = torch.equal(red.w[0], red.w[1])
    assert layers_share_a_vector == (space == "w")

    shifted = edit.shift(red, Direction.between(model, RED, BLUE))
    before, after = redness(model.pictures([red, shifted]))
    assert after < before - 60
