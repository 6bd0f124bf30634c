"""What every generator promises to sampling, editing and export."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import impasto
from impasto import edit
from impasto.boards import open_pictures, save_pictures
from impasto.directions import Direction
from impasto.inversion import invert
from impasto.onnx_export import export_onnx
from impasto_training.train import train
from makers import TINY_LOGO, build_dataset, tiny_settings, write_pictures

KINDS = [
    ("stylegan2-ada", 32),
    ("dcgan-lc", 32),
    ("dcgan", 64),
    ("iwgan-lc", 32),
    ("iwgan-lc", 64),
    ("iwgan-ac", 32),
    ("iwgan", 32),
]


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: f"{kind[0]}-{kind[1]}")
def model(request, tmp_path_factory):
    recipe, resolution = request.param
    with chdir(folder := tmp_path_factory.mktemp("contract")):
        write_pictures("images", [f"{'ab'[i % 2]}/{i}.png" for i in range(8)])
        settings = tiny_settings(recipe=recipe, logo=TINY_LOGO, kimg=0.08, learning_rate=0.005, precision="float32")
        train(settings, build_dataset(resolution=resolution).path, Path("m"), Path("r"), False, torch.device("cpu"))
    return impasto.load(folder / "m", "cpu")


def wish(model, value):
    return {"class": value} if model.schema.fields else {}


def pixels(model, latents):
    return np.stack([np.asarray(picture, int) for picture in model.pictures(latents)])


def assert_same(a, b):
    torch.testing.assert_close(a.w, b.w, atol=2e-4, rtol=1e-4)


def test_a_seed_gives_its_own_picture_in_any_batch(model):
    together = pixels(model, model.latents(range(5), wish(model, "a"), psi=1))
    assert together.shape == (5, model.card.resolution, model.card.resolution, 3)
    assert np.abs(together[3] - pixels(model, model.latents(3, wish(model, "a"), psi=1))[0]).max() <= 1
    assert (together[0] != together[1]).any()
    assert_same(*model.latents([1, 2], wish(model, "a"), psi=0))


def test_conditions_change_the_picture_and_blend(model):
    if not model.schema.fields:
        pytest.skip("it has no conditions")
    a, mixed, b = model.latents([1] * 3, [wish(model, each) for each in ("a", {"a": 1, "b": 3}, "b")])
    assert_same(edit.transfer(a, {"class": "b"}, 0.75), mixed)
    images = model.generator.synthesize(torch.stack([a.w, b.w]))
    assert (images[0] - images[1]).abs().max() > 1e-4
    centre, other = model.latents([0, 0], [{"class": "a"}, {"class": "b"}], psi=0)
    assert_same(edit.shift(centre, Direction.between(model, {"class": "a"}, {"class": "b"})), other)


@pytest.mark.parametrize("space", ["z", "w"])
def test_interpolations_end_on_their_corners(space, model):
    corners = model.latents(range(4), [wish(model, value) for value in "abab"])
    grid, line = edit.four_point(corners, 3, space), edit.interpolate(corners[:2], 3, space)
    for found, expected in zip(
        [grid[0][0], grid[0][2], grid[2][0], grid[2][2], grid[0][1]], [*corners, line[1]], strict=True
    ):
        assert_same(found, expected)


def test_edits_move_by_their_amount_and_survive_a_png(model):
    start, goal = model.latents([1, 2], [wish(model, "a"), wish(model, "b")])
    assert_same(edit.vicinity(start, amount=0)[0], start)
    near, far = (edit.vicinity(start, amount=amount)[0] for amount in (0.1, 0.6))
    assert 0 < (near.z - start.z).norm() < (far.z - start.z).norm()
    assert_same(edit.shift(start, Direction.from_examples([start], [goal], "both")), goal)
    assert_same(edit.mix(start, goal, range(len(start.w))), goal)
    save_pictures(model, [(Path("far.png"), far)])
    assert_same(open_pictures(model, "far.png")[0], far)


def test_inversion_comes_closer_to_an_own_picture(model):
    distances = []
    invert(
        model,
        model.generate(7, wish(model, "b"), psi=1),
        steps=20,
        watch=lambda _, now: distances.append(now[0].origin["lpips"]),
    )
    assert len(distances) == 21
    assert distances[-1] < distances[0] or distances[-1] < 0.002


def test_onnx_draws_the_same(model):
    if model.card.resolution > 32 or not model.schema.fields:
        pytest.skip("its layers are those of another case")
    export_onnx(model, Path("m.onnx"))
    z, c = model.generator.prior.for_seeds(range(3)), model.typical(3, 0)
    (found,) = onnxruntime.InferenceSession("m.onnx").run(None, {"z": z.numpy(), "c": c.numpy()})
    np.testing.assert_allclose(found, model.generator.synthesize(model.generator.map(z, c)), atol=1e-3)
