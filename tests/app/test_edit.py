import math
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import impasto
from impasto import edit
from impasto.boards import Board, open_pictures
from impasto.directions import Direction
from impasto.inversion import invert
from impasto_training.generator import Prior
from makers import encoded, noise

RED, BLUE = {"style": "Red"}, {"style": "Blue"}


@pytest.fixture(scope="module")
def model(model_folder):
    return impasto.load(model_folder, "cpu")


def assert_same(a, b):
    torch.testing.assert_close(a.w, b.w, atol=1e-4, rtol=1e-4)


def redness(model, latents):
    means = [np.asarray(picture, float).mean(axis=(0, 1)) for picture in model.pictures(latents)]
    return [red - blue for red, _, blue in means]


def test_global_truncation_forgets_the_condition_and_a_cutoff_spares_later_layers(model):
    assert_same(*model.latents([1, 2], [RED, BLUE], psi=0, centre="global"))
    whole, centre, cut = (
        model.latents(1, RED, **options)[0].w for options in ({"psi": 1}, {"psi": 0}, {"psi": 0, "cutoff": 3})
    )
    assert torch.equal(cut, torch.cat([centre[:3], whole[3:]]))
    assert_same(edit.truncate(model.latents(1, RED)[0], 0.2, "global"), model.latents(1, RED, 0.2, "global")[0])


def test_the_vector_between_conditions_is_antisymmetric_and_carries_one_centre_to_the_other(model):
    there, back = Direction.between(model, RED, BLUE), Direction.between(model, BLUE, RED)
    assert np.array_equal(there.w, -np.array(back.w))
    red, blue = model.latents([0, 0], [RED, BLUE], psi=0)
    assert_same(edit.shift(red, there), blue)
    assert_same(edit.shift(edit.shift(red, there, 2.5), back, 2.5), red)


@pytest.mark.parametrize("space", ["w", "z", "labels", "both"])
def test_a_direction_from_one_pair_of_examples_leads_from_one_to_the_other(space, model):
    source = model.latents(1, RED)
    target = model.latents(1 if space == "labels" else 2, RED if space == "z" else BLUE)
    assert_same(edit.shift(source[0], Direction.from_examples(source, target, space)), target[0])


@given(st.floats(0, 1))
def test_blends_in_z_keep_the_priors_spread(t):
    a, b = Prior(20_000).for_seeds([0, 1])
    blended = Prior(20_000).blend(torch.tensor([[1 - t, t]]), torch.stack([a, b]))[0]
    torch.testing.assert_close(blended, ((1 - t) * a + t * b) / math.hypot(1 - t, t))
    assert blended.std() == pytest.approx(1, abs=0.03)


def test_interpolation_passes_its_stops_and_blends_conditions(model):
    stops = model.latents([1, 1, 2], [RED, BLUE, BLUE])
    for space in "zw":
        path = edit.interpolate(stops, 3, space)
        assert len(path) == 5
        for stop, reached in zip(stops, path[::2], strict=True):
            assert_same(stop, reached)
    middle = edit.interpolate(stops[:2], 3)[1]
    torch.testing.assert_close(middle.z, stops[0].z)
    assert_same(middle, model.latents(1, {"style": "Red,Blue"})[0])


def test_a_four_point_grid_has_its_corners_in_place(model):
    corners = model.latents(range(4))
    rows = edit.four_point(corners, 3)
    for corner, found in zip(corners, (rows[0][0], rows[0][2], rows[2][0], rows[2][2]), strict=True):
        assert_same(corner, found)
    torch.testing.assert_close(rows[1][1].z, sum(corner.z for corner in corners) / 2)


def test_mixing_takes_just_the_named_layers(model):
    a, b = model.latents([1, 2])
    assert torch.equal(edit.mix(a, b, range(2, 5)).w, torch.cat([a.w[:2], b.w[2:5], a.w[5:]]))


def test_vicinity_grows_with_the_amount_and_varies_only_the_field_asked_for(model):
    (latent,) = model.latents(1, RED | {"genre": "x"})
    spreads = [
        np.mean([(v.w - latent.w).norm() for v in edit.vicinity(latent, 16, amount)]) for amount in (0, 0.2, 0.6)
    ]
    assert spreads[0] < 1e-3 < spreads[1] < spreads[2]
    parts = model.schema.split(torch.stack([v.c for v in edit.vicinity(latent, 16, across="style")]).numpy())
    assert [name for name, part in parts.items() if np.ptp(part, axis=0).any()] == ["style"]


def test_class_transfer_keeps_z_and_the_other_fields(model):
    (latent,) = model.latents(1, RED | {"genre": "x"})
    assert_same(edit.transfer(latent, BLUE), model.latents(1, BLUE | {"genre": "x"})[0])
    assert_same(edit.transfer(latent, {"Genre": "*"}), model.latents(1, RED)[0])


@pytest.mark.parametrize("space", ["w", "w+", "p+"])
def test_inversion_recovers_the_models_own_samples_and_they_can_be_edited(space, model):
    pictures = model.generate([5, 6], [RED, BLUE])
    found = invert(model, pictures, space, steps=80)
    assert max(latent.origin["lpips"] for latent in found) < 0.05
    for picture, again in zip(pictures, model.pictures(found), strict=True):
        assert np.abs(np.asarray(picture, int) - again).mean() < 5
    assert torch.equal(found[0].w[0], found[0].w[1]) == (space == "w")
    before, after = redness(model, [found[0], edit.shift(found[0], Direction.between(model, RED, BLUE))])
    assert after < before - 60


COMMANDS = {
    "grid": ["grid", "0-2:style=Red;tags=tree", "0-2:style=Blue"],
    "truncate": ["truncate", "3", "-c", "style=Red"],
    "interpolate": ["interpolate", "0:style=Red", "1:style=Blue", "--steps", 3],
    "corners": ["interpolate", "0-3", "--corners", "--steps", 2],
    "mix": ["mix", "0-1", "2", "--layers", "0-2"],
    "vicinity": ["vicinity", "0", "--across", "style"],
    "transfer": ["transfer", "0", "--to", "style=Blue"],
    "shift": ["shift", "0", "--from", "emotion=awe", "--to", "emotion=fear"],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_sheet_is_made_again_from_its_own_record(name, cli, model_folder):
    command, *arguments = COMMANDS[name]
    cli(command, model_folder, *arguments, "--out", "first.png")
    cli("regenerate", model_folder, "first.png", "--out", "again.png")
    assert np.abs(np.asarray(Image.open("first.png"), int) - Image.open("again.png")).max() <= 1


def test_a_picture_says_how_it_was_made_and_is_made_again(cli, model, model_folder):
    cli("generate", model_folder, "--seeds", 7, "-c", "style=Red:70,Blue:30", "--psi", 0.5, "--cutoff", 4, "--out", "o")
    said = cli("info", "o/seed0007.png")
    assert all(part in said for part in (model.card.fingerprint, '"seed": 7', "Red:70,Blue:30", '"psi": 0.5'))
    cli("regenerate", model_folder, "o/seed0007.png", "--out", "again.png")
    assert Path("again.png").read_bytes() == Path("o/seed0007.png").read_bytes()


def test_inverted_files_and_saved_directions_work_from_the_command_line(cli, model, model_folder):
    Path("photo.jpg").write_bytes(encoded(noise(0, 50) // 2, "JPEG"))
    assert "LPIPS" in cli("invert", model_folder, "photo.jpg", "--steps", 3)
    cli("direction", model_folder, "bluer", "--from", "0-9:style=Red", "--to", "0-9:style=Blue")
    assert "Directions: bluer" in cli("info", model_folder)
    cli("shift", model_folder, "inverted/photo.png", "--direction", "bluer", "--strengths", "0,1", "--out", "steps")
    (same,), (bluer,) = (open_pictures(model, path) for path in sorted(Path("steps").iterdir()))
    assert_same(same, open_pictures(model, "inverted/photo.png")[0])
    assert np.diff(redness(model, [same, bluer]))[0] < 0


def test_videos_have_a_frame_for_each_step_and_may_be_replaced(model):
    board = Board([edit.interpolate(model.latents([0, 1], [RED, BLUE]), 5)] * 2)
    for name in ["a.gif", "a.mp4"] * 2:
        board.save(name)
    assert (Image.open("a.gif").n_frames, Image.open("a.gif").size) == (5, (512, 256))
    with av.open("a.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24").mean(axis=(0, 1)) for frame in video.decode()]
    assert [red - blue for red, _, blue in frames] == pytest.approx(redness(model, board.cells[0]), abs=6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("grid 0 --out mine.png", "Impasto did not write it"),
        ("grid 0 --out a.jpg", "does not write .jpg"),
        ("grid mine.png --out a.png", "impasto invert"),
        ("grid gone.png --out a.png", "no file gone.png"),
        ("grid 0-1999 --out a.png", "A sheet holds up to"),
        ("interpolate 0 --out a.png", "at least two"),
        ("interpolate 0-2 --corners --out a.png", "needs four"),
        ("mix 0 1 --layers 99 --out a.png", "layers 0 to 7"),
        ("shift 0 --out a.png", "either --to"),
        ("shift 0 --direction none --out a.png", "no direction 'none'"),
        ("shift 0 --to style=Red --strengths nan --out a.png", "Give a number"),
        ("direction ../up --from 0 --to 1", "cannot name a direction"),
        ("invert mine.png --out .", "replace its picture"),
        ("invert notes.txt", "not a whole"),
    ],
)
def test_a_mistaken_edit_gets_a_message_and_changes_nothing(arguments, message, cli, model_folder):
    Path("mine.png").write_bytes(mine := encoded(noise(0)))
    Path("notes.txt").write_text("hello")
    command, *rest = arguments.split()
    assert message in cli(command, model_folder, *rest, status=2)
    assert (sorted(path.name for path in Path().iterdir()), Path("mine.png").read_bytes()) == (
        ["mine.png", "notes.txt"],
        mine,
    )
