"""Saving rows of latents as sheets and videos."""

import av
import pytest
from PIL import Image

from comparisons import BLUE, RED, redness
from impasto import edit
from impasto.boards import Board


@pytest.fixture
def walk(model):
    """Five latents that lead from red to blue."""
    return edit.interpolate(model.latents([0, 1], [RED, BLUE]), steps=5)


def test_a_gif_has_a_frame_for_each_column_with_the_rows_side_by_side(walk):
    Board([walk, walk]).save("walk.gif")

    with Image.open("walk.gif") as gif:
        assert gif.n_frames == 5
        assert gif.size == (512, 256)


def test_an_mp4_shows_the_pictures_in_order(walk, model):
    Board([walk]).save("walk.mp4")

    with av.open("walk.mp4") as video:
        frames = [frame.to_image() for frame in video.decode()]
    assert redness(frames) == pytest.approx(redness(model.pictures(walk)), abs=6)


@pytest.mark.parametrize("suffix", [".png", ".gif", ".mp4"])
def test_saving_another_board_under_the_same_name_keeps_the_earlier_one(suffix, walk, tmp_path):
    path = tmp_path / f"walk{suffix}"
    Board([walk]).save(path)
    earlier = path.read_bytes()

    Board([walk[::-1]]).save(path)

    assert path.read_bytes() != earlier
    assert [kept.read_bytes() for kept in (tmp_path / ".earlier").iterdir()] == [earlier]
