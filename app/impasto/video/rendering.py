"""Turning a timeline and a sound into frames, and writing them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from impasto import edit
from impasto.latents import Latent
from impasto.output.drawing import draw
from impasto.output.encoders import check_fps, check_video, is_gif, write_video
from impasto.output.files import PICTURE_FILE, VIDEO_SUFFIXES, video_comment
from impasto.output.layout import FrameLayout, default_frame_side
from impasto.output.scaling import Scaling, Size, UpscalerPath
from impasto.video.sound import Sound, envelope, read_sound
from impasto.video.timeline import Key, Timeline
from impasto_core.errors import ImpastoError

MAX_SECONDS = 4 * 3600
FRAMES_PER_BLEND = 64
# At a strength of 1, the path runs this many times faster at the sound's peaks than in silence.
PEAK_SPEED = 10


def save_video(
    keys: Sequence[Key],
    out: str | PathLike[str],
    fps: int = 24,
    loop: bool = False,
    size: Size | None = None,
    upscaler: UpscalerPath | None = None,
    sound: Sound | None = None,
    watch: Callable[[int, int], None] | None = None,
) -> int:
    """Write an .mp4 or .gif that follows a spline in w through the keys, and return its number of frames.

    With `loop`, the last key leads back to the first, and the video repeats without a seam. Otherwise the last key's
    seconds are not used. `size` is the exact width and height of the frames, or their longer side in the shape of the
    first key. A picture of another shape is cropped to fill them. `upscaler` is as in `Model.pictures`.

    With a `sound`, the video lasts as long as the sound. The path is stretched to that length, and a loop makes as
    many whole laps as suit its seconds. `watch` is called with the number of frames done and the number of all; an
    exception from it ends the work and leaves no file.
    """
    path = Path(out)
    _check_destination(path, fps, sound)
    timeline = Timeline(keys, loop)
    scaling = _fill_frames(timeline.latents[0], Scaling.of(size, upscaler))

    if sound is None:
        if timeline.seconds > MAX_SECONDS:
            raise ImpastoError(f"A video lasts up to {MAX_SECONDS // 3600} hours. Give fewer seconds.")
        levels = np.zeros(max(2, round(timeline.seconds * fps)))
    else:
        levels = envelope(sound, fps, MAX_SECONDS)
    frame_count = len(levels)
    check_video(path, scaling.scaled_size(timeline.latents[0]), frame_count, fps)

    def frames() -> Iterator[Image.Image]:
        times = _frame_times(timeline, loop, fps, sound, levels)
        pictures = draw(timeline.space, _frame_latents(timeline, times, sound, levels), scaling)
        for index, picture in enumerate(tqdm(pictures, "Drawing", frame_count, unit="frame", disable=None)):
            yield picture
            if watch:
                watch(index + 1, frame_count)

    track = None if sound is None else read_sound(sound)
    write_video(path, frames(), fps, video_comment(timeline.space.card), track)
    return frame_count


def _check_destination(path: Path, fps: int, sound: Sound | None) -> None:
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise ImpastoError(f"{path} cannot hold a video. Give a name that ends in .mp4 or .gif.")
    if sound is not None and is_gif(path):
        raise ImpastoError("A GIF has no sound. Write an .mp4.")
    check_fps(path, fps)
    PICTURE_FILE.check(path, inputs=[] if sound is None else [Path(sound.path)])


def _fill_frames(first_key: Latent, scaling: Scaling) -> Scaling:
    """Return the scaling that makes every picture fill a frame, whose shape is the first key's unless it is given."""
    if scaling.is_natural:
        scaling = Scaling(size=default_frame_side([first_key]))
    layout = FrameLayout.plan([first_key], tile_count=1, scaling=scaling)
    return replace(scaling, size=layout.size, crops=True)


def _frame_times(timeline: Timeline, loop: bool, fps: int, sound: Sound | None, levels: NDArray) -> NDArray:
    """Return the time on the timeline that each frame shows. `levels` holds the sound's strength in each frame."""
    speeds = np.ones(len(levels))
    if sound is not None and sound.direction is None:
        speeds += (PEAK_SPEED - 1) * sound.strength * levels
    # A frame's speed decides the step that leads to it, so the picture moves on the beat and not a frame later.
    distances = np.cumsum(speeds) - speeds[0]
    if not loop:
        return timeline.seconds * distances / distances[-1]
    # One more step leads from the last frame to the first, which is therefore not shown twice.
    laps = max(1, round(len(levels) / fps / timeline.seconds)) if sound else 1
    return laps * timeline.seconds * distances / speeds.sum()


def _frame_latents(timeline: Timeline, times: NDArray, sound: Sound | None, levels: NDArray) -> Iterator[Latent]:
    """Yield the latent of each frame, computing only a few at a time."""
    pushed_keys = []
    if sound is not None and sound.direction is not None:
        pushed_keys = [edit.shift(latent, sound.direction, sound.strength) for latent in timeline.latents]

    for start in range(0, len(times), FRAMES_PER_BLEND):
        batch = slice(start, start + FRAMES_PER_BLEND)
        weights = timeline.weights(times[batch])
        if pushed_keys:
            # The sound fades between the path through the keys and the same path through the pushed keys.
            level = levels[batch, None]
            weights = np.hstack([(1 - level) * weights, level * weights])
        yield from edit.blend(timeline.latents + pushed_keys, torch.from_numpy(weights), space="w")
