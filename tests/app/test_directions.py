"""Finding directions, and keeping them beside a model."""

import shutil
import unicodedata

import numpy as np
import pytest

import impasto
from comparisons import BLUE, RED, assert_same_latent
from impasto import ImpastoError, edit
from impasto.directions import Direction, delete_direction, rename_direction, saved_directions


@pytest.fixture
def own_model(model_folder):
    """A copy of the shared model, beside which a test may save directions."""
    return impasto.load(shutil.copytree(model_folder, "model"), "cpu")


def test_the_step_between_conditions_is_antisymmetric_and_leads_from_centre_to_centre(model):
    there = Direction.between(model, RED, BLUE)
    back = Direction.between(model, BLUE, RED)
    red, blue = model.latents([0, 0], [RED, BLUE], psi=0)

    assert np.array_equal(there.w, -np.array(back.w))
    assert_same_latent(edit.shift(red, there), blue)
    assert_same_latent(edit.shift(edit.shift(red, there, 2.5), back, 2.5), red)


@pytest.mark.parametrize(
    ("space", "target_seed", "target_conditions"),
    [("w", 2, BLUE), ("z", 2, RED), ("labels", 1, BLUE), ("both", 2, BLUE)],
)
def test_a_direction_from_one_pair_of_examples_leads_from_one_to_the_other(
    space, target_seed, target_conditions, model
):
    source, target = model.latents([1, target_seed], [RED, target_conditions])

    direction = Direction.from_examples([source], [target], space)

    assert_same_latent(edit.shift(source, direction), target)


@pytest.mark.parametrize("name", ["bluer", "नीला", "สีน้ำเงิน", "plus d'été (v1.2)!"])
def test_a_direction_is_found_under_a_name_in_any_script(name, own_model):
    direction = Direction.between(own_model, RED, BLUE)

    direction.save(own_model, unicodedata.normalize("NFD", name))

    assert saved_directions(own_model) == [name]
    assert Direction.load(own_model, name) == direction


@pytest.mark.parametrize("name", ["", " ", "../up", ".hidden", "a\\b", "line\nbreak", "long" * 60])
def test_a_name_that_is_no_file_name_is_refused(name, own_model):
    with pytest.raises(ImpastoError, match="name"):
        Direction.between(own_model, RED, BLUE).save(own_model, name)

    assert not own_model.beside("directions").exists()


def test_saving_renaming_and_deleting_lose_no_direction(own_model):
    bluer = Direction.between(own_model, RED, BLUE)
    redder = Direction.between(own_model, BLUE, RED)
    bluer.save(own_model, "first")
    redder.save(own_model, "second")

    with pytest.raises(ImpastoError, match="already exists"):
        redder.save(own_model, "first")
    with pytest.raises(ImpastoError, match="already exists"):
        rename_direction(own_model, "second", "first")
    removed_bluer = delete_direction(own_model, "first")
    rename_direction(own_model, "second", "first")
    removed_redder = delete_direction(own_model, "first")

    assert saved_directions(own_model) == []
    assert Direction.model_validate_json(removed_bluer.read_bytes()) == bluer
    assert Direction.model_validate_json(removed_redder.read_bytes()) == redder


def test_another_models_direction_is_neither_listed_nor_applied(own_model):
    foreign = Direction.between(own_model, RED, BLUE).model_copy(update={"model": "another"})
    foreign.save(own_model, "foreign")

    assert saved_directions(own_model) == []
    with pytest.raises(ImpastoError, match="another model"):
        edit.shift(own_model.latents(0)[0], foreign)
