"""Models that have learnt the shapes of stretched pictures, shown on circles in frames of many shapes."""

from contextlib import chdir
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import impasto
from comparisons import assert_same_latent, largest_difference
from impasto import edit
from impasto.directions import Direction
from impasto.inversion import invert
from makers import TINY_NETWORK, build_dataset, fit_model

FRAMES = {"wide": [(75, 60), (120, 60)], "tall": [(60, 75), (60, 120)]}
NETWORK = TINY_NETWORK | {"channel_base": 512}
WIDE = {"class": "wide"}
TALL = {"class": "tall"}


def circle(size):
    """Return a black frame with a white circle in its middle."""
    picture = Image.new("RGB", size)
    ImageDraw.Draw(picture).circle((picture.width / 2, picture.height / 2), radius=22, fill="white")
    return picture


def roundness(picture):
    """Return the width over the height of a picture's bright part, by its second moments."""
    rows, columns = np.nonzero(np.asarray(picture.convert("L")) > 128)
    return columns.std() / rows.std()


@pytest.fixture(scope="module")
def circles(tmp_path_factory):
    """A model of circles whose class says whether their frame is wide or tall."""
    folder = tmp_path_factory.mktemp("circles")
    with chdir(folder):
        for name, sizes in FRAMES.items():
            Path("images", name).mkdir(parents=True)
            for width, height in sizes:
                circle((width, height)).save(f"images/{name}/{width}x{height}.png")
        fit_model(build_dataset(), folder / "model", steps=300, batch=8, masking={"p": 0}, network=NETWORK)
    return impasto.load(folder / "model", "cpu")


@pytest.mark.parametrize(
    ("conditions", "aspect", "size"),
    [(WIDE, "2:1", (64, 32)), (WIDE, "5:4", (40, 32)), (TALL, "2:3", (32, 48)), (TALL, 0.5, (32, 64))],
)
def test_circles_come_out_round_in_the_asked_frame(conditions, aspect, size, circles):
    (picture,) = circles.generate(0, conditions, psi=0, aspect=aspect)

    assert picture.size == size
    assert roundness(picture) == pytest.approx(1, abs=0.15)


def test_a_shape_left_out_follows_the_other_conditions(circles):
    def aspects(conditions):
        return np.array([latent.aspect for latent in circles.latents(range(300), conditions, psi=1)])

    assert (aspects(WIDE) > 1).mean() > 0.98
    assert (aspects(TALL) < 1).mean() > 0.98
    ratios, counts = np.unique(aspects({}).round(2), return_counts=True)
    assert ratios.tolist() == [0.5, 0.8, 1.25, 2]
    assert counts / 300 == pytest.approx(1 / 4, abs=0.08)


def test_the_flag_gives_the_exact_shape_at_any_size_and_the_picture_is_made_again(circles, cli):
    cli("generate", circles.path, "--seeds", 0, "--aspect", "4:3", "--size", 600, "--out", "out")
    cli("regenerate", circles.path, "out/seed0000.png", "--out", "again.png")

    (expected,) = circles.generate(0, aspect="4:3", size=600)
    assert expected.size == (600, 450)
    assert largest_difference(Image.open("again.png"), expected) <= 1


def test_edits_keep_a_pictures_shape_and_leave_it_undistorted(circles):
    wide, tall = circles.latents([0, 0], [{"aspect": 2}, {"aspect": 0.5}])

    assert edit.transfer(wide, TALL).aspect == pytest.approx(2)
    assert_same_latent(edit.mix(wide, tall, range(len(wide.w))), wide)
    assert_same_latent(edit.shift(wide, Direction.from_examples([wide], [tall])), wide)
    assert edit.shift(wide, Direction.between(circles, WIDE, TALL)).aspect == pytest.approx(2)


def test_a_direction_between_two_shapes_changes_frame_and_contents_together(circles):
    wide, tall = circles.latents([0, 0], [{"aspect": 2}, {"aspect": 0.5}])

    shifted = edit.shift(wide, Direction.between(circles, {"aspect": 2}, {"aspect": 0.5}))

    assert shifted.aspect == pytest.approx(0.5)
    assert_same_latent(shifted, tall)


def test_an_inverted_picture_gets_its_shape_back(circles):
    circle((60, 90)).save("tall.png")

    found = invert(circles, ["tall.png", circle((120, 60))], steps=1)

    assert [latent.natural_size for latent in found] == [(32, 48), (64, 32)]


@pytest.mark.parametrize(("command", "size"), [("video", (120, 80)), ("interpolate", (120, 120))])
def test_a_video_between_shapes_distorts_no_frame(command, size, circles, cli):
    keys = ["0:class=wide;aspect=3:2", "0:class=tall;aspect=2:3"]

    cli(command, circles.path, *keys, "--psi", 0, "--size", 120, "--out", "walk.mp4")

    with av.open("walk.mp4") as video:
        first, *_, last = (frame.to_image() for frame in video.decode())
    assert first.size == size
    assert [roundness(first), roundness(last)] == pytest.approx([1, 1], abs=0.15)
