"""Opening a picture file's bytes, for the crawler and the dataset builder alike."""

import io
import struct

from PIL import IcoImagePlugin, Image, UnidentifiedImageError

# EPS and other formats that start programs stay closed, whatever the file is called.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "ICO")
ICO_SIGNATURE = b"\0\0\1\0"
MAX_ICON_PIXELS = 4096**2


def open_picture(data: bytes, resolution: int) -> Image.Image:
    """Open a picture without decoding its pixels. Raises whatever the codec raises.

    An ICO file has several frames. This takes a square one, of `resolution` or else the largest, in the most colours.
    """
    if not data.startswith(ICO_SIGNATURE):
        return Image.open(io.BytesIO(data), formats=FORMATS)
    icon = IcoImagePlugin.IcoFile(io.BytesIO(data))

    def merit(index: int) -> tuple[bool, bool, int, int]:
        frame = icon.entry[index]
        is_square = frame.width == frame.height
        has_resolution = frame.dim == (resolution, resolution)
        colour_depth = frame.color_depth % 256  # Pillow reports an unstated depth as 256.
        return is_square, has_resolution, frame.width * frame.height, colour_depth

    best = max(range(len(icon.entry)), key=merit)
    # The file's directory may understate a frame's size, so the frame itself is asked.
    width, height = Image.open(io.BytesIO(data[icon.entry[best].offset :]), formats=["PNG", "DIB"]).size
    if width * height > MAX_ICON_PIXELS:
        raise ValueError(f"an icon of more than {MAX_ICON_PIXELS:,} pixels")
    return icon.frame(best)


def open_picture_of_any_size(data: bytes, resolution: int) -> Image.Image:
    """Open a picture as `open_picture` does, for a caller that puts its own limit on the number of pixels.

    `Image.open` refuses large scans by a limit that holds for the whole process, and so is not ours to raise. This
    calls the format's own opener instead, as `Image.open` would.
    """
    if data.startswith(ICO_SIGNATURE):
        return open_picture(data, resolution)
    Image.preinit()
    for name in FORMATS:
        if name not in Image.OPEN:
            Image.init()
        if name not in Image.OPEN:
            continue
        opener, accepts = Image.OPEN[name]
        # `accepts` returns a sentence if it knows the format but this build of Pillow cannot read it.
        verdict = accepts and accepts(data[:16])
        if verdict and not isinstance(verdict, str):
            try:
                return opener(io.BytesIO(data), "")
            except (SyntaxError, IndexError, TypeError, struct.error):
                break
    raise UnidentifiedImageError("not a picture in a supported format")
