"""The commands `generate`, `regenerate` and `info`."""

from pathlib import Path

import pytest
from PIL import Image

from comparisons import largest_difference


def test_the_command_writes_the_pictures_of_the_api(cli, model, model_folder):
    conditions = ["-c", "style=Red:70,Blue:30", "-c", "tags=tree"]
    expected = model.generate([0, 1, 7], {"style": {"Red": 0.7, "Blue": 0.3}, "tags": "tree"})

    cli("generate", model_folder, "--seeds", "0-1,7", *conditions, "--out", "out")

    paths = sorted(Path("out").iterdir())
    assert [path.name for path in paths] == ["seed0000.png", "seed0001.png", "seed0007.png"]
    for path, picture in zip(paths, expected, strict=True):
        assert largest_difference(Image.open(path), picture) <= 1


def test_a_picture_says_how_it_was_made_and_is_made_again(cli, model, model_folder):
    cli("generate", model_folder, "--seeds", 7, "-c", "style=Red:70,Blue:30", "--psi", 0.5, "--cutoff", 4, "--out", "o")

    description = cli("info", "o/seed0007.png")
    cli("regenerate", model_folder, "o/seed0007.png", "--out", "again.png")

    for fact in (model.card.fingerprint, '"seed": 7', "Red:70,Blue:30", '"psi": 0.5'):
        assert fact in description
    assert Path("again.png").read_bytes() == Path("o/seed0007.png").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-c style=Rde", "Choose from: Blue, Red"),
        ("-c style=Green", "UNKNOWN"),
        ("-c style", "FIELD=VALUE"),
        ("-c style=Red -c Style=Blue", "twice"),
        ("--seeds 7-0", "rising range"),
        ("--seeds 0-9999999999", "at most"),
        ("--seeds 9999999999", "whole numbers"),
        ("--aspect 3:2", "all pictures are square"),
        ("--psi nan", "psi"),
        ("--cutoff -1", "cutoff"),
        ("--device abacus", "cannot be used"),
    ],
)
def test_a_mistake_gets_a_message_and_no_files(arguments, message, cli, model_folder):
    output = cli("generate", model_folder, "--out", "out", *arguments.split(), status=2)

    assert message in output
    assert not Path("out").exists()
