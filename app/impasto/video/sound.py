"""The sound of a video: reading it, and measuring how strongly it drives each frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

import av
import numpy as np
from numpy.typing import NDArray

from impasto.directions import Direction
from impasto.output.encoders import SOUND_RATE
from impasto_core.errors import ImpastoError, suggest

Feature = Literal["loudness", "onsets"]

# The sound is measured every 10 ms, in windows that are twice as long.
HOP_SAMPLES = SOUND_RATE // 100
# After a peak, the envelope falls to 1/e in this time, so that a beat lasts long enough to be seen.
RELEASE_SECONDS = 0.15
# The strongest frames, this share of all, set the level that counts as 1.
PEAK_SHARE = 0.02
# Spectral magnitudes are compressed by log(1 + COMPRESSION * magnitude), so that a quiet note is an onset too.
COMPRESSION = 100


@dataclass(frozen=True)
class Sound:
    """A sound file that goes into a video, and how it moves the pictures.

    The pictures `follow` the sound's `"loudness"` or its `"onsets"`, which are the starts of notes and beats. Without
    a `direction`, the sound drives the speed along the path. With one, it pushes the pictures that way, by `strength`
    at its peaks. A `strength` of 0 leaves the motion as it would be in silence.
    """

    path: str | PathLike[str]
    follow: Feature = "loudness"
    direction: Direction | None = None
    strength: float = 1.0

    def __post_init__(self) -> None:
        if self.follow not in get_args(Feature):
            raise ImpastoError(f"A video cannot follow '{self.follow}'. {suggest(self.follow, get_args(Feature))}")
        if not math.isfinite(self.strength):
            raise ImpastoError(f"The strength is {self.strength}. Give a number.")
        if self.direction is None and self.strength < 0:
            raise ImpastoError("A sound that drives the speed needs a strength from 0 up.")


def read_sound(sound: Sound) -> Iterator[av.AudioFrame]:
    """Yield the file's first sound track as stereo at `SOUND_RATE`, in pieces of `HOP_SAMPLES` that start at time 0."""
    path = Path(sound.path)
    if not path.is_file():
        raise ImpastoError(f"There is no file {path}. Give a sound file, such as an MP3, WAV or FLAC.")
    resampler = av.AudioResampler("fltp", "stereo", SOUND_RATE, frame_size=HOP_SAMPLES)
    samples_read = 0
    try:
        with av.open(str(path.absolute())) as container:
            # The final None flushes the resampler.
            for decoded in chain(container.decode(audio=0), [None]):
                for piece in resampler.resample(decoded):
                    piece.time_base = Fraction(1, SOUND_RATE)
                    piece.pts = samples_read
                    samples_read += piece.samples
                    yield piece
    except (av.FFmpegError, IndexError, ValueError):
        raise ImpastoError(f"{path} cannot be read as sound. Give a whole MP3, WAV, FLAC, Ogg or M4A file.") from None


def envelope(sound: Sound, fps: int, max_seconds: float) -> NDArray[np.float64]:
    """Return the strength of the followed feature, from 0 to 1, for each frame of a video as long as the sound."""
    frame_levels: list[float] = []
    for hop, level in enumerate(_levels(sound)):
        frame = hop * HOP_SAMPLES * fps // SOUND_RATE
        if frame >= max_seconds * fps:
            raise ImpastoError(f"{sound.path} lasts more than {max_seconds / 3600:g} hours. Give a shorter sound.")
        frame_levels += [0.0] * (frame + 1 - len(frame_levels))
        frame_levels[frame] = max(frame_levels[frame], level)
    if len(frame_levels) < 2:
        raise ImpastoError(f"{sound.path} is shorter than two frames. Give a longer sound.")

    levels = np.array(frame_levels)
    peak = np.sort(levels)[-math.ceil(PEAK_SHARE * len(levels)) :].mean()
    if peak > 0:
        levels = np.minimum(levels / peak, 1)
    decay = math.exp(-1 / (RELEASE_SECONDS * fps))
    for frame in range(1, len(levels)):
        levels[frame] = max(levels[frame], decay * levels[frame - 1])
    return levels


def _levels(sound: Sound) -> Iterator[float]:
    """Yield the followed feature of each hop: the root mean square for loudness, or the spectral flux for onsets.

    The flux sums how much each frequency's magnitude has risen since the hop before.
    """
    window = np.zeros((2, 2 * HOP_SAMPLES))
    taper = np.hanning(2 * HOP_SAMPLES) / HOP_SAMPLES
    previous_spectrum = np.zeros((2, HOP_SAMPLES + 1))
    for piece in read_sound(sound):
        samples = piece.to_ndarray()
        if sound.follow == "loudness":
            yield float(np.sqrt(np.square(samples).mean()))
            continue
        window = np.concatenate([window[:, piece.samples :], samples], axis=1)
        spectrum = np.log1p(COMPRESSION * np.abs(np.fft.rfft(window * taper)))
        yield float(np.maximum(spectrum - previous_spectrum, 0).sum())
        previous_spectrum = spectrum
