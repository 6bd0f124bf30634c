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


def test_a_walk_that_returns_to_its_start_does_not_show_it_twice(model):
    Board([edit.interpolate(model.latents([1, 2, 1], [RED, BLUE, RED]), steps=6)]).save("loop.gif")

    with Image.open("loop.gif") as gif:
        assert gif.n_frames == 10


def test_many_rows_of_a_video_wrap_into_lines(model):
    rows = [[latent] for latent in model.latents(range(17), [RED] * 9 + [BLUE] * 8)]

    Board(rows).save("wide.mp4")

    with av.open("wide.mp4") as video:
        frame = next(video.decode()).to_image()
    assert frame.size == (9 * 256, 2 * 256)
    first_line, second_line = redness([frame.crop((0, 0, 2048, 256)), frame.crop((0, 256, 2048, 512))])
    assert first_line > 60 > -60 > second_line
