"""The commands that edit pictures."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from comparisons import assert_same_latent, largest_difference, redness
from impasto.boards import open_pictures
from makers import encoded, noise


@pytest.mark.parametrize(
    "command_line",
    [
        "grid 0-2:style=Red;tags=tree 0-2:style=Blue",
        "truncate 3 -c style=Red",
        "interpolate 0:style=Red 1:style=Blue --steps 3",
        "interpolate 0-3 --corners --steps 2",
        "mix 0-1 2 --layers 0-2",
        "vicinity 0 --across style",
        "transfer 0 --to style=Blue",
        "shift 0 --from emotion=awe --to emotion=fear",
    ],
)
def test_every_sheet_is_made_again_from_its_own_record(command_line, cli, model_folder):
    command, *arguments = command_line.split()
    cli(command, model_folder, *arguments, "--out", "first.png")

    cli("regenerate", model_folder, "first.png", "--out", "again.png")

    assert largest_difference(Image.open("first.png"), Image.open("again.png")) <= 1


def test_an_inverted_file_moves_along_a_saved_direction(cli, model, model_folder):
    shutil.copytree(model_folder, "model")
    Path("photo.jpg").write_bytes(encoded(noise(0, size=50) // 2, "JPEG"))

    assert "LPIPS" in cli("invert", "model", "photo.jpg", "--steps", 3)
    cli("direction", "model", "bluer", "--from", "0-9:style=Red", "--to", "0-9:style=Blue")
    assert "Directions: bluer" in cli("info", "model")
    cli("shift", "model", "inverted/photo.png", "--direction", "bluer", "--strengths", "0,1", "--out", "steps")

    (inverted,) = open_pictures(model, "inverted/photo.png")
    (unmoved,) = open_pictures(model, "steps/row00-0000.png")
    assert_same_latent(unmoved, inverted)
    before, after = redness(Image.open(path) for path in sorted(Path("steps").iterdir()))
    assert after < before


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("grid 0 --out mine.png", "Impasto did not write it"),
        ("grid 0 --out a.jpg", "does not write .jpg"),
        ("grid mine.png --out a.png", "impasto invert"),
        ("grid gone.png --out a.png", "no file gone.png"),
        ("grid 0-1999 --out a.png", "A sheet holds up to"),
        ("interpolate 0-3 --corners --steps 1000 --out a.png", "A sheet holds up to"),
        ("interpolate 0-3 --corners --steps 1000 --out folder", "would make 1,000,000"),
        ("mix 0-999 0-999 --out folder", "would make 1,002,001"),
        ("vicinity 0-999 --count 1000 --out folder", "would make 1,001,000"),
        ("transfer 0-999 --to style=Red --out a.mp4", "fewer pictures"),
        ("transfer 0-99 --to style=Red --steps 1000 --out a.gif", "too many for a GIF"),
        ("interpolate 0 --out a.png", "at least two"),
        ("interpolate 0-2 --corners --out a.png", "needs four"),
        ("mix 0 1 --layers 99 --out a.png", "has the layers 0 to"),
        ("shift 0 --out a.png", "either --to"),
        ("shift 0 --direction none --out a.png", "no direction 'none'"),
        ("shift 0 --to style=Red --strengths nan --out a.png", "Give a number"),
        ("direction ../up --from 0 --to 1", "cannot name a direction"),
        ("invert mine.png --out .", "replace its picture"),
        ("invert notes.txt", "not a whole"),
    ],
)
def test_a_mistaken_edit_gets_a_message_and_changes_nothing(command_line, message, cli, model_folder):
    own_files = {"mine.png": encoded(noise(0)), "notes.txt": b"hello"}
    for name, contents in own_files.items():
        Path(name).write_bytes(contents)
    command, *arguments = command_line.split()

    output = cli(command, model_folder, *arguments, status=2)

    assert message in output
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == own_files
