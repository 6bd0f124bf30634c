"""Videos as files, with and without sound."""

import wave
import weakref
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from comparisons import BLUE, RED, redness
from impasto.directions import Direction
from impasto.output.encoders import write_video
from impasto.video import Key, Sound, save_video
from impasto.video.sound import envelope

RATE = 22_050


def write_tone(path, volumes):
    """Write a mono WAV of 440 Hz that has each of the volumes for half a second."""
    volume = np.repeat(volumes, RATE // 2)
    samples = volume * np.sin(2 * np.pi * 440 * np.arange(len(volume)) / RATE)
    with wave.open(path, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def frames_of(path):
    with av.open(path) as video:
        return [frame.to_image() for frame in video.decode(video=0)]


@pytest.fixture
def red_to_blue(model):
    return [Key(latent, seconds=1) for latent in model.latents([0, 0], [RED, BLUE])]


def test_a_video_has_the_asked_length_and_size_and_ends_on_its_keys(cli, model, model_folder):
    keys = ["0:style=Red", "1:style=Blue", "2:style=Red"]

    cli("video", model_folder, *keys, "--seconds", "1,0.5", "--fps", 10, "--size", "96x64", "--out", "walk.mp4")

    frames = frames_of("walk.mp4")
    assert (len(frames), frames[0].size) == (15, (96, 64))
    squares = model.generate([0, 2], RED, size=96)
    for frame, square in zip((frames[0], frames[-1]), squares, strict=True):
        assert np.abs(np.asarray(frame, int) - square.crop((0, 16, 96, 80))).mean() < 4


def test_a_loop_steps_as_evenly_across_its_seam_as_elsewhere(red_to_blue):
    save_video(red_to_blue, "loop.gif", fps=6, loop=True, size=32)

    with Image.open("loop.gif") as gif:
        frames = [(frame.convert("RGB"), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]
        assert gif.info["loop"] == 0
    colours = redness(picture for picture, _ in frames)
    assert len(frames) == 12
    assert sum(duration for _, duration in frames) == 2000
    # The way back mirrors the way there, so the last frame is the second one and not the first.
    assert colours[1:] == pytest.approx(colours[:0:-1], abs=1)
    assert colours[-1] < colours[0] - 2


def test_loudness_follows_the_volume_and_onsets_only_its_rises():
    path = write_tone("tone.wav", [0, 0.8, 0.8, 0.4])

    loudness = envelope(Sound(path, "loudness"), fps=10, max_seconds=60)
    onsets = envelope(Sound(path, "onsets"), fps=10, max_seconds=60)

    assert loudness[[2, 7, 14, 19]] == pytest.approx([0, 1, 1, 0.5], abs=0.03)
    assert onsets.argmax() == 5
    assert onsets[[2, 12]].max() < 0.1


def test_a_sound_goes_into_the_file_and_drives_the_speed(red_to_blue):
    save_video(red_to_blue, "walk.mp4", fps=10, size=32, sound=Sound(write_tone("tone.wav", [0, 0, 0.8, 0.8])))

    colours = redness(frames_of("walk.mp4"))
    assert len(colours) == 20
    assert colours[9] - colours[19] > 4 * (colours[0] - colours[9]) > 0
    with av.open("walk.mp4") as video:
        rate = video.streams.audio[0].rate
        samples = np.concatenate([piece.to_ndarray()[0] for piece in video.decode(audio=0)])
    assert len(samples) / rate == pytest.approx(2, abs=0.05)
    assert np.flatnonzero(np.abs(samples) > 0.2)[0] / rate == pytest.approx(1, abs=0.01)
    assert np.abs(np.fft.rfft(samples[rate : 2 * rate])).argmax() == 440


def test_a_sound_pushes_the_pictures_along_a_direction(model):
    keys = [Key(latent) for latent in model.latents([0, 1], RED)]
    sound = Sound(write_tone("tone.wav", [0, 0.8, 0, 0]), direction=Direction.between(model, RED, BLUE))

    save_video(keys, "pulse.mp4", fps=10, size=32, sound=sound)

    colours = redness(frames_of("pulse.mp4"))
    assert min(colours[2], colours[19]) > 60
    assert colours[7] < -60


@pytest.mark.parametrize("name", ["long.gif", "long.mp4"])
def test_the_encoder_lets_go_of_each_frame(name):
    written = []

    def frames():
        for shade in range(50):
            assert sum(reference() is not None for reference in written) <= 2
            frame = Image.new("RGB", (16, 16), (shade, 0, 0))
            written.append(weakref.ref(frame))
            yield frame

    write_video(Path(name), frames(), fps=25, comment="")

    assert len(frames_of(name)) == 50


def test_a_video_that_is_stopped_leaves_no_file(red_to_blue):
    def stop(done, total):
        raise KeyboardInterrupt(f"{done} of {total}")

    with pytest.raises(KeyboardInterrupt, match="1 of 24"):
        save_video(red_to_blue, "walk.mp4", watch=stop)

    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("0 --out a.mp4", "from 2 to"),
        ("0-1 --out a.png", "ends in .mp4 or .gif"),
        ("0-1 --out a.gif --fps 60", "from 1 to 50"),
        ("0-1 --out a.mp4 --fps 0", "from 1 to 120"),
        ("0-2 --out a.mp4 --seconds 1,2,3", "2 times"),
        ("0-1 --out a.mp4 --seconds 0", "cannot last"),
        ("0-1 --out a.mp4 --seconds 1e300", "up to 4 hours"),
        ("0-1 --out a.gif --seconds 1000", "too many for a GIF"),
        ("0-1 --out a.mp4 --size 9000", "smaller --size"),
        ("0-1 --out a.mp4 --easing bounce", "no easing"),
        ("0-1 --out a.mp4 --follow onsets", "with --audio"),
        ("0-1 --out a.gif --audio notes.wav", "no sound"),
        ("0-1 --out a.mp4 --audio gone.wav", "no file"),
        ("0-1 --out a.mp4 --audio notes.wav", "cannot be read as sound"),
    ],
)
def test_a_mistaken_video_gets_a_message_and_no_file(arguments, message, cli, model_folder):
    Path("notes.wav").write_text("This is no sound.")

    assert message in cli("video", model_folder, *arguments.split(), status=2)
    assert [path.name for path in Path().iterdir()] == ["notes.wav"]
