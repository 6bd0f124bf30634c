"""The command line's notation for seeds, conditions and pictures."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto.cli.arguments import SeededPictures, parse_picture, parse_seeds


@given(ranges=st.lists(st.tuples(st.integers(0, 50), st.integers(0, 5)), min_size=1))
def test_seeds_are_every_number_of_every_range_once(ranges):
    text = ", ".join(f"{first}-{first + length}" for first, length in ranges)
    expected = {first + step for first, length in ranges for step in range(length + 1)}

    assert sorted(parse_seeds(text)) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7", SeededPictures([7], {})),
        ("3,0–1", SeededPictures([3, 0, 1], {})),
        ("0:style=Ink:70,Mist:30;tags=sun", SeededPictures([0], {"style": "Ink:70,Mist:30", "tags": "sun"})),
        ("0:utterance=calm; and quiet", SeededPictures([0], {"utterance": "calm; and quiet"})),
        ("out/7.png", Path("out/7.png")),
        ("7.png", Path("7.png")),
    ],
)
def test_a_picture_is_seeds_with_conditions_or_a_file(text, expected):
    assert parse_picture(text) == expected
