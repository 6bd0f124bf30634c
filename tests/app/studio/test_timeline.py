"""The Timeline view: its keys, its sound, and the video that it makes."""

import io
import wave
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import expect

from comparisons import BLUE, RED
from impasto.directions import Direction
from impasto.video import Key, Sound, save_video
from studio_page import assert_shows, button, go_to, inspect_seed, settle, slider


def add_key(page, seed, style):
    button(page, "Any style").click()
    button(page, style).click()
    inspect_seed(page, seed)
    button(page, "Add to timeline").click()
    page.keyboard.press("Escape")


def make_video(page):
    """Make the timeline's video, and return the file that the page's link downloads."""
    button(page, "Make the video").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the video").click()
    return download.value.path()


def frames(path):
    with av.open(str(path)) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)], int)


def assert_same_video(path, expected_path):
    assert frames(path).shape == frames(expected_path).shape
    assert np.abs(frames(path) - frames(expected_path)).mean() < 0.5


def swelling_tone():
    """Return a WAV file of one second."""
    times = np.arange(8000) / 8000
    samples = (20_000 * times * np.sin(2 * np.pi * 440 * times)).astype("<i2")
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(samples.tobytes())
    return file.getvalue()


def test_the_video_follows_the_keys_and_settings_and_is_still_there_after_a_reload(page, model):
    for seed, style in ((0, "Red"), (1, "Red"), (2, "Blue"), (3, "Blue")):
        add_key(page, seed, style)
    go_to(page, "Timeline")
    button(page, "Remove key 2").dblclick()
    button(page, "Move key 2 earlier").click()
    assert_shows(page, "#keys li:first-child img", model.generate(2, BLUE)[0])
    page.get_by_label("Seconds after key 1").fill("0.5")
    page.get_by_label("Easing after key 2").select_option("ease-out")
    page.get_by_label("Frames a second").select_option("12")
    page.get_by_label("Loop").uncheck()

    first, second, third = model.latents([2, 0, 3], [BLUE, RED, BLUE])
    save_video([Key(first, 0.5), Key(second, 2, "ease-out"), Key(third)], "expected.mp4", fps=12)
    assert_same_video(make_video(page), "expected.mp4")

    page.reload()
    expect(page.locator("#player")).to_be_visible()
    page.get_by_label("Loop").check()
    expect(page.locator("#player")).to_be_hidden()


def test_a_sound_drives_a_direction_and_goes_into_the_file(page, model):
    direction = Direction.between(model, RED, BLUE)
    Path("models/main.directions").mkdir()
    Path("models/main.directions/bluer.json").write_text(direction.model_dump_json())
    Path("tone.wav").write_bytes(swelling_tone())
    Path("notes.txt").write_text("no sound")
    add_key(page, 0, "Red")
    add_key(page, 1, "Red")
    go_to(page, "Timeline")

    page.locator("#sound-file").set_input_files("notes.txt")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt is not a sound")
    page.locator("#sound-file").set_input_files("tone.wav")
    page.get_by_label("What the sound drives").select_option(label="the direction bluer")
    slider(page, "Sound's strength").fill("0.5")
    video = make_video(page)

    keys = [Key(latent) for latent in model.latents([0, 1], RED)]
    save_video(keys, "expected.mp4", loop=True, sound=Sound("tone.wav", direction=direction, strength=0.5))
    assert_same_video(video, "expected.mp4")
    with av.open(str(video)) as container:
        assert len(container.streams.audio) == 1


def test_a_long_video_can_be_stopped_and_leaves_no_file(page):
    add_key(page, 0, "Red")
    add_key(page, 1, "Red")
    go_to(page, "Timeline")
    page.get_by_label("Seconds after key 1").fill("3600")

    button(page, "Make the video").click()
    page.wait_for_selector("#video-progress[value]")
    button(page, "Stop").click()

    expect(button(page, "Make the video")).to_be_enabled()
    settle(page)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert not list(Path("models/main.videos").glob("*.mp4"))
