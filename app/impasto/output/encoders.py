"""Encoding a stream of frames as a GIF or an MP4."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

# x264's constant rate factor. At 16 the loss is hard to see.
H264_QUALITY = "16"


def write_gif(path: Path, frames: Iterator[Image.Image], fps: int, comment: str) -> None:
    """Write frames of equal size as a GIF that repeats for ever. Pillow holds all of them in memory."""
    first_frame = next(frames)
    first_frame.save(path, "GIF", save_all=True, append_images=frames, duration=1000 / fps, loop=0, comment=comment)


def write_mp4(path: Path, frames: Iterator[Image.Image], fps: int, comment: str) -> None:
    """Write frames of equal size as H.264 in an MP4, encoding each as it arrives."""
    import av

    with av.open(str(path), "w", "mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("h264", fps, {"crf": H264_QUALITY})
        stream.pix_fmt = "yuv420p"
        for index, frame in enumerate(frames):
            if index == 0:
                stream.width, stream.height = frame.size
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        # Encoding no frame flushes those that the encoder still holds.
        container.mux(stream.encode())
