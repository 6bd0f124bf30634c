"""Turning a picture file into square sRGB pixels, as a viewer shows it."""

import io
import threading
from contextlib import nullcontext
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

from impasto_core.inputs.pictures import open_picture
from impasto_dataset.settings import Fit

# The largest museum scans in circulation are JPEGs of about 700 million pixels, which decode at reduced size.
MAX_PIXELS = 1_000_000_000
MAX_DECODED_PIXELS = 300_000_000
MAX_FILE_BYTES = 2 << 30
# Pillow's own limit, a global, would refuse those scans.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# Pictures above this many pixels take turns, so that memory does not grow with the number of threads.
LARGE_PIXELS = 50_000_000
_large_turn = threading.Lock()

Pixels = NDArray[np.uint8]


def decode(data: bytes, resolution: int, fit: Fit) -> Pixels:
    """[resolution, resolution, 3] from a file's bytes. Raises whatever the codec raises."""
    return decode_with_size(data, resolution, fit)[0]


def decode_with_size(data: bytes, resolution: int, fit: Fit) -> tuple[Pixels, tuple[int, int]]:
    """Also the width and height that the file has."""
    image = open_picture(data, resolution)
    size, pixels = image.size, image.width * image.height
    # A JPEG decodes at 1/2, 1/4 or 1/8 of its size for a fraction of the work.
    image.draft(None, (resolution, resolution))
    for count, limit in ((pixels, MAX_PIXELS), (image.width * image.height, MAX_DECODED_PIXELS)):
        if count > limit:
            raise ValueError(f"more than {limit:,} pixels")
    with _large_turn if pixels > LARGE_PIXELS else nullcontext():
        return square_pixels(image, resolution, fit), size


def square_pixels(image: Image.Image, resolution: int, fit: Fit) -> Pixels:
    """As `decode`, for an open image, which it may change."""
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    image = _square(_opaque(image), resolution, fit)
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if fit == "pad":
        image = ImageOps.pad(image, (resolution, resolution), color="white")
    return np.asarray(image)


def _opaque(image: Image.Image) -> Image.Image:
    """Eight-bit L, RGB or CMYK, with transparency flattened onto white."""
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) / np.float32(257)).round().clip(0, 255).astype(np.uint8))
    if image.mode == "F":
        return Image.fromarray((np.asarray(image) * 255).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _square(image: Image.Image, resolution: int, fit: Fit) -> Image.Image:
    size, method = (resolution, resolution), Image.Resampling.LANCZOS
    if fit == "crop":
        return ImageOps.fit(image, size, method)
    if fit == "pad":
        scale = resolution / max(image.size)
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, method, reducing_gap=3)


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a damaged or unfitting profile, which viewers ignore too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None
