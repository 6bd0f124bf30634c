"""A slide between two conditions, followed by edits that give the same field another value."""

from pathlib import Path

import pytest

from comparisons import BLUE, RED, assert_same_latent
from impasto import edit
from impasto.boards import open_pictures, save_pictures
from impasto.directions import Direction


@pytest.fixture
def slid(model):
    """Seed 0 in the style Blue, slid all the way to Red."""
    (latent,) = model.latents(0, BLUE)
    return edit.shift(latent, Direction.between(model, BLUE, RED), 1)


@pytest.mark.parametrize("conditions", [BLUE, RED])
def test_a_transfer_goes_from_the_slid_picture_to_the_asked_value(model, slid, conditions):
    assert_same_latent(edit.transfer(slid, conditions, 0), slid)
    assert_same_latent(edit.transfer(slid, conditions, 1), model.latents(0, conditions)[0])


def test_a_transfer_of_another_field_keeps_the_slide(model, slid):
    (unslid,) = model.latents(0, BLUE | {"genre": "x"})

    assert_same_latent(edit.transfer(slid, {"genre": "x"}), edit.shift(unslid, Direction.between(model, BLUE, RED)))


def test_a_slide_is_remembered_in_a_png_a_blend_and_a_mix(model, slid):
    (unslid,) = model.latents(0, BLUE)
    save_pictures(model, [(Path("slid.png"), slid)])
    (opened,) = open_pictures(model, "slid.png")
    halfway = edit.interpolate([unslid, slid], steps=3, space="w")[1]
    mixed = edit.mix(unslid, slid, [0, 1])

    for latent in (opened, halfway, mixed):
        assert_same_latent(edit.transfer(latent, RED), model.latents(0, RED)[0])
