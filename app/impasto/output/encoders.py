"""Encoding a stream of frames as a GIF or an MP4. Each frame is written as it arrives, so memory stays level."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import GifImagePlugin, Image

from impasto.output.files import PICTURE_FILE
from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    import av

MAX_FPS = 120
# Browsers slow a GIF down if a frame lasts less than two hundredths of a second.
MAX_GIF_FPS = 50
MAX_GIF_PIXELS = 2**30

# x264's constant rate factor. At 16 the loss is hard to see.
H264_QUALITY = "16"
# Players guess the colours of an untagged video from its size, so ours are converted to BT.709 and say so.
H264_COLOURS = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "bt709", "color_range": "tv"}
SOUND_RATE = 48_000


def check_video(path: Path, frame_size: tuple[int, int], frame_count: int, fps: int) -> None:
    """Raise an ImpastoError unless the format that `path` names can hold such a video."""
    check_fps(path, fps)
    width, height = frame_size
    if is_gif(path) and frame_count * width * height > MAX_GIF_PIXELS:
        raise ImpastoError(
            f"{frame_count:,} frames of {width} x {height} pixels are too many for a GIF. Write an .mp4."
        )


def check_fps(path: Path, fps: int) -> None:
    """Raise an ImpastoError unless the format that `path` names can show this many frames a second."""
    highest_fps = MAX_GIF_FPS if is_gif(path) else MAX_FPS
    if not isinstance(fps, int) or not 1 <= fps <= highest_fps:
        raise ImpastoError(
            f"A {path.suffix} shows a whole number of frames a second from 1 to {highest_fps}, not {fps}."
        )


def is_gif(path: Path) -> bool:
    """Tell whether a video's name asks for a GIF rather than an MP4."""
    return path.suffix.lower() == ".gif"


def write_video(
    path: Path, frames: Iterable[Image.Image], fps: int, comment: str, sound: Iterable[av.AudioFrame] | None = None
) -> None:
    """Write frames of one size as a GIF or an MP4. `sound` is stereo at `SOUND_RATE`, and only an MP4 holds it."""
    with PICTURE_FILE.write(path) as partial:
        if is_gif(path):
            _write_gif(partial, frames, fps, comment)
        else:
            _write_mp4(partial, frames, fps, comment, sound)


def _write_gif(path: Path, frames: Iterable[Image.Image], fps: int, comment: str) -> None:
    """Write a GIF that repeats for ever. Pillow's `save` would hold every frame, so this calls its parts."""
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            indexed = frame.quantize()
            if index == 0:
                header, _ = GifImagePlugin.getheader(indexed.copy(), info={"loop": 0, "comment": comment})
                file.writelines(header)
            # A GIF counts hundredths of a second. Rounding the start and the end of each frame keeps the mean rate.
            hundredths = round(100 * (index + 1) / fps) - round(100 * index / fps)
            file.writelines(GifImagePlugin.getdata(indexed, duration=10 * hundredths, include_color_table=True))
        file.write(b";")  # The trailer.


def _write_mp4(
    path: Path, frames: Iterable[Image.Image], fps: int, comment: str, sound: Iterable[av.AudioFrame] | None
) -> None:
    """Write H.264, and any sound as AAC. The two alternate, so that the container need not hold either back."""
    import av

    with av.open(str(path), "w", "mp4") as container:
        container.metadata["comment"] = comment
        video = container.add_stream("h264", fps, {"crf": H264_QUALITY, **H264_COLOURS})
        video.pix_fmt = "yuv420p"
        audio = None if sound is None else container.add_stream("aac", SOUND_RATE, layout="stereo")
        remaining_sound = iter(sound or ())

        for index, frame in enumerate(frames):
            if index == 0:
                video.width, video.height = frame.size
            converted = av.VideoFrame.from_image(frame).reformat(format="yuv420p", dst_colorspace="ITU709")
            container.mux(video.encode(converted))
            if audio is not None:
                for piece in remaining_sound:
                    container.mux(audio.encode(piece))
                    if (piece.time or 0) > index / fps:
                        break

        # Encoding nothing flushes what an encoder still holds.
        container.mux(video.encode())
        if audio is not None:
            for piece in remaining_sound:
                container.mux(audio.encode(piece))
            container.mux(audio.encode())
