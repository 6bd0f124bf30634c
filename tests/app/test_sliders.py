"""The principal directions of w."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

from comparisons import BLUE, RED, assert_same_latent
from impasto import edit
from impasto.boards import open_pictures
from impasto.directions import Direction
from impasto.sliders import principal_directions


@pytest.mark.parametrize("conditions", [RED, BLUE])
def test_the_first_direction_is_two_deviations_along_scikit_learns_first_component(conditions, model):
    w = torch.stack([latent.w.mean(dim=0) for latent in model.latents(range(4000), conditions, psi=1)])
    expected = PCA(1).fit(w.numpy())

    first, second = (np.mean(direction.w, axis=0) for direction in principal_directions(model, conditions, count=2))

    along_component = abs(first @ expected.components_[0])
    assert along_component == pytest.approx(np.linalg.norm(first), rel=0.01)
    assert along_component == pytest.approx(2 * np.sqrt(expected.explained_variance_[0]), rel=0.05)
    assert np.linalg.norm(second) < np.linalg.norm(first)
    assert first @ second == pytest.approx(0, abs=1e-3 * along_component**2)


def test_the_three_groups_move_each_layer_once_and_in_order(model):
    moved_layers = []
    for group in ("coarse", "middle", "fine"):
        (direction,) = principal_directions(model, RED, group, count=1)
        moved_layers += np.flatnonzero(np.any(direction.w, axis=1)).tolist()

    assert moved_layers == list(range(len(direction.w)))


def test_a_saved_slider_moves_a_picture_as_its_strip_shows(cli, model, model_folder):
    shutil.copytree(model_folder, "model")

    cli("sliders", "model", "--seed", 3, "--count", 2, "--strengths", "0,1", "-c", "style=Red", "--out", "strips.png")
    cli("direction", "model", "tilt", "--slider", "Middle 2", "-c", "style=Red")

    # The rows are coarse-1, coarse-2, middle-1 and middle-2, with two pictures each.
    unmoved, moved = open_pictures(model, "strips.png")[6:8]
    direction = Direction.model_validate_json(Path("model.directions/tilt.json").read_bytes())
    assert_same_latent(unmoved, model.latents(3, RED)[0])
    assert_same_latent(moved, edit.shift(unmoved, direction))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--slider rough-1", "no group of layers"),
        ("--slider fine-0", "from 1 to"),
        ("--slider fine", "names no slider"),
        ("--slider fine-1 --from 0", "either examples"),
        ("--from 0", "both --from and --to"),
    ],
)
def test_a_mistaken_slider_gets_a_message(arguments, message, cli, model_folder):
    assert message in cli("direction", model_folder, "name", *arguments.split(), status=2)
