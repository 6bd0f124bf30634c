"""Turning a picture file into square sRGB pixels, as a viewer shows it."""

import io
import threading
from contextlib import nullcontext
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps

from impasto_core.inputs.pictures import open_picture_of_any_size
from impasto_dataset.settings import Fit

# The largest museum scans in circulation are JPEGs of about 700 million pixels, which decode at a reduced size.
MAX_PIXELS = 1_000_000_000
MAX_DECODED_PIXELS = 300_000_000
MAX_FILE_BYTES = 2 << 30
# Pictures above this many pixels are decoded one at a time, so that memory does not grow with the number of threads.
LARGE_PIXELS = 50_000_000
_large_picture_lock = threading.Lock()

Pixels = NDArray[np.uint8]


def decode(data: bytes, resolution: int, fit: Fit) -> Pixels:
    """Return the pixels, [resolution, resolution, 3], of a picture file's bytes. Raises whatever the codec raises."""
    pixels, _ = decode_with_size(data, resolution, fit)
    return pixels


def decode_with_size(data: bytes, resolution: int, fit: Fit) -> tuple[Pixels, tuple[int, int]]:
    """Return what `decode` does, and also the width and height of the whole picture as a viewer shows it."""
    image = open_picture_of_any_size(data, resolution)
    width, height = image.size
    is_large = image.width * image.height > LARGE_PIXELS
    _check_size(image, MAX_PIXELS)
    # A JPEG decodes at 1/2, 1/4 or 1/8 of its size for a fraction of the work.
    image.draft(None, (resolution, resolution))
    _check_size(image, MAX_DECODED_PIXELS)
    with _large_picture_lock if is_large else nullcontext():
        if is_large and image.format == "TIFF":
            _allocate(image)
        pixels = square_pixels(image, resolution, fit)
    # By now the image has been turned upright, but it may also have been reduced.
    was_turned = (image.width > image.height) != (width > height)
    return pixels, (height, width) if was_turned else (width, height)


def square_pixels(image: Image.Image, resolution: int, fit: Fit) -> Pixels:
    """Return the pixels, [resolution, resolution, 3], of an open image. The image itself may be changed."""
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    image = _resize(_opaque(image), resolution, fit)
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if fit == "pad":
        image = ImageOps.pad(image, (resolution, resolution), color="white")
    return np.asarray(image)


def _check_size(image: Image.Image, limit: int) -> None:
    if image.width * image.height > limit:
        raise ValueError(f"more than {limit:,} pixels")


def _allocate(tiff: Image.Image) -> None:
    """Give a TIFF its memory. Pillow's decoder applies the process's pixel limit once more if it has to do that."""
    tags = tiff.getexif()
    stored_size = (tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength])
    tiff.im = Image.new(tiff.mode, stored_size).im


def _opaque(image: Image.Image) -> Image.Image:
    """Return the image as eight-bit L, RGB or CMYK, with any transparency flattened onto white."""
    if image.mode.startswith("I"):
        return _grey_image(np.asarray(image) / np.float32(257))
    if image.mode == "F":
        return _grey_image(np.asarray(image) * 255)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("RGB")


def _grey_image(levels: NDArray) -> Image.Image:
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def _resize(image: Image.Image, resolution: int, fit: Fit) -> Image.Image:
    """Return the image as a square or, if it is to be padded, with its longer side at `resolution`."""
    size = (resolution, resolution)
    if fit == "crop":
        return ImageOps.fit(image, size, Image.Resampling.LANCZOS)
    if fit == "pad":
        scale = resolution / max(image.size)
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from a colour profile to sRGB. A damaged or unfitting one is ignored, as viewers do."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None
