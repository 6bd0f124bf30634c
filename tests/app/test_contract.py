"""What every generator promises to sampling, editing and export. Each test runs on every recipe."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import impasto
from comparisons import assert_same_latent, largest_difference, pixels
from impasto import edit
from impasto.boards import open_pictures, save_pictures
from impasto.directions import Direction
from impasto.inversion import invert
from impasto.onnx_export import export_onnx
from impasto.sliders import layer_groups, principal_directions
from impasto.tuning import tune
from impasto.video import Key, save_video
from impasto_training.train import train
from makers import TINY_LOGO, build_dataset, noise, tiny_settings, write_pictures

RECIPES_AND_RESOLUTIONS = [
    ("impasto", 32),
    ("stylegan2-ada", 32),
    ("dcgan-lc", 32),
    ("dcgan", 64),
    ("iwgan-lc", 32),
    ("iwgan-lc", 64),
    ("iwgan-ac", 32),
    ("iwgan", 32),
]


@pytest.fixture(scope="module", params=RECIPES_AND_RESOLUTIONS, ids=lambda case: "{}-{}".format(*case))
def model(request, tmp_path_factory):
    """A model of one recipe, trained for a few steps on noise of the classes `a` and `b`."""
    recipe, resolution = request.param
    folder = tmp_path_factory.mktemp("contract")
    with chdir(folder):
        write_pictures("images", [f"{'ab'[index % 2]}/{index}.png" for index in range(8)])
        dataset = build_dataset(resolution=resolution)
        settings = tiny_settings(
            recipe=recipe,
            logo=TINY_LOGO,
            feature_critic={"weight": 0},
            kimg=0.08,
            learning_rate=0.005,
            precision="float32",
        )
        train(settings, dataset.path, Path("model"), Path("reports"), False, torch.device("cpu"))
    return impasto.load(folder / "model", "cpu")


def of_class(model, value):
    """Return the conditions that ask for a class, or none if the model is unconditional."""
    return {"class": value} if model.schema.fields else {}


def test_a_seed_gives_its_own_picture_in_any_batch(model):
    together = pixels(model.generate(range(5), of_class(model, "a"), psi=1))
    (alone,) = model.generate(3, of_class(model, "a"), psi=1)

    assert together.shape == (5, model.card.resolution, model.card.resolution, 3)
    assert largest_difference(together[3], alone) <= 1
    assert largest_difference(together[0], together[1]) > 0


def test_full_truncation_forgets_the_seed(model):
    first, second = model.latents([1, 2], of_class(model, "a"), psi=0)

    assert_same_latent(first, second)


def test_conditions_change_the_picture_and_blend(model):
    if not model.schema.fields:
        pytest.skip("it has no conditions")
    class_a = {"class": "a"}
    class_b = {"class": "b"}
    a, mixed, b = model.latents([1, 1, 1], [class_a, {"class": {"a": 1, "b": 3}}, class_b])
    centre_a, centre_b = model.latents([0, 0], [class_a, class_b], psi=0)

    image_a, image_b = model.generator.synthesize(torch.stack([a.w, b.w]))
    assert (image_a - image_b).abs().max() > 1e-4
    assert_same_latent(edit.transfer(a, class_b, 0.75), mixed)
    assert_same_latent(edit.shift(centre_a, Direction.between(model, class_a, class_b)), centre_b)


@pytest.mark.parametrize("space", ["z", "w"])
def test_interpolations_end_on_their_corners(space, model):
    corners = model.latents(range(4), [of_class(model, value) for value in "abab"])

    top, _, bottom = edit.four_point(corners, 3, space)
    _, middle_of_top_edge, _ = edit.interpolate(corners[:2], 3, space)

    for corner, found in zip(corners, (top[0], top[-1], bottom[0], bottom[-1]), strict=True):
        assert_same_latent(found, corner)
    assert_same_latent(top[1], middle_of_top_edge)


def test_edits_move_by_their_amount(model):
    start, goal = model.latents([1, 2], [of_class(model, "a"), of_class(model, "b")])

    unmoved, near, far = (edit.vicinity(start, amount=amount)[0] for amount in (0, 0.1, 0.6))

    assert_same_latent(unmoved, start)
    assert 0 < (near.z - start.z).norm() < (far.z - start.z).norm()
    assert_same_latent(edit.shift(start, Direction.from_examples([start], [goal], "both")), goal)
    assert_same_latent(edit.mix(start, goal, range(len(start.w))), goal)


def test_an_edited_latent_survives_a_png(model):
    (edited,) = edit.vicinity(model.latents(1, of_class(model, "a"))[0], count=1)

    save_pictures(model, [(Path("edited.png"), edited)])

    assert_same_latent(open_pictures(model, "edited.png")[0], edited)


def test_inversion_comes_closer_to_an_own_picture(model):
    distances = []

    def note_distance(_step, latents):
        distances.append(latents[0].origin["lpips"])

    invert(model, model.generate(7, of_class(model, "b"), psi=1), steps=20, watch=note_distance)

    assert len(distances) == 21
    assert distances[-1] < distances[0] or distances[-1] < 0.002


def test_tuning_comes_closer_to_a_picture_and_keeps_the_mapping(model):
    if model.card.resolution > 32:
        pytest.skip("its layers are those of another case")
    picture = Image.fromarray(noise(0, size=4)).resize((32, 32))

    tuned = tune(model, [picture], "tuned", steps=6, pivots=model.latents(0, of_class(model, "a")))

    (latent,) = tuned.latents
    assert latent.origin["lpips"] < latent.origin["lpips_before"]
    assert_same_latent(tuned.model.latents(1)[0], model.latents(1)[0])


def test_a_slider_and_a_video_move_the_picture(model):
    (start,) = model.latents(0, of_class(model, "a"))
    (slider,) = principal_directions(model, of_class(model, "a"), layer_groups(model)[0], count=1)
    end = edit.shift(start, slider, strength=3)

    save_video([Key(start, seconds=1), Key(end)], "slide.gif", fps=3, size=32)

    with Image.open("slide.gif") as gif:
        first_frame = gif.convert("RGB")
        gif.seek(2)
        assert largest_difference(first_frame, gif.convert("RGB")) > 0


def test_onnx_draws_the_same(model):
    if model.card.resolution > 32 or not model.schema.fields:
        pytest.skip("its layers are those of another case")
    z = model.generator.prior.for_seeds(range(3))
    c = model.space.typical(count=3, seed=0)

    export_onnx(model, Path("model.onnx"))

    (images,) = onnxruntime.InferenceSession("model.onnx").run(None, {"z": z.numpy(), "c": c.numpy()})
    np.testing.assert_allclose(images, model.generator.synthesize(model.generator.map(z, c)), atol=1e-3)
