"""A picture file comes out as a viewer shows it, within limits that are Impasto's own."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageCms

from impasto_dataset import images
from impasto_dataset.images import decode
from makers import encoded


def flat(mode, colour):
    return Image.new(mode, (40, 50), colour)


def transparent_palette():
    image = flat("P", 0)
    image.putpalette([9, 9, 9])
    return encoded(image, transparency=0)


def swapped_profile():
    """sRGB with the red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")


FILES = {
    "grey": (encoded(flat("L", 90)), (90, 90, 90)),
    "bilevel": (encoded(flat("1", 1)), (255, 255, 255)),
    "16-bit": (encoded(flat("I;16", 100 * 257)), (100, 100, 100)),
    "alpha": (encoded(flat("RGBA", (0, 0, 0, 128))), (127, 127, 127)),
    "palette alpha": (transparent_palette(), (255, 255, 255)),
    "cmyk": (encoded(flat("CMYK", (255, 0, 0, 0)), "JPEG"), (0, 255, 255)),
    "webp": (encoded(flat("RGB", (1, 200, 3)), "WEBP", lossless=True), (1, 200, 3)),
    "animated": (
        encoded(flat("RGB", "red"), "GIF", save_all=True, append_images=[flat("RGB", "blue")]),
        (255, 0, 0),
    ),
    "profile": (encoded(flat("RGB", "red"), icc_profile=swapped_profile()), (0, 0, 255)),
    "damaged profile": (encoded(flat("RGB", "red"), icc_profile=b"junk"), (255, 0, 0)),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_comes_out_as_a_viewer_shows_it(kind):
    data, colour = FILES[kind]
    pixels = decode(data, 32, "stretch")
    assert (pixels.shape, pixels.dtype) == ((32, 32, 3), np.uint8)
    assert np.abs(pixels - np.array(colour)).max() <= 2


def test_exif_rotation_is_applied():
    left_white = np.zeros((400, 400, 3), np.uint8)
    left_white[:, :200] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = decode(encoded(left_white, "JPEG", exif=exif), 32, "stretch")
    assert pixels[:12].min() > 245
    assert pixels[20:].max() < 10


@pytest.mark.parametrize(("fit", "corner", "left"), [("stretch", 0, 0), ("crop", 100, 100), ("pad", 255, 0)])
def test_a_wide_picture_is_made_square(fit, corner, left):
    wide = np.zeros((100, 400, 3), np.uint8)
    wide[:, 100:300] = 100
    pixels = decode(encoded(wide), 32, fit)
    assert (pixels[0, 0, 0], pixels[16, 0, 0], pixels[16, 16, 0]) == (corner, left, 100)


def test_a_picture_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1999)
    with pytest.raises(ValueError, match="more than 1,999 pixels"):
        decode(encoded(flat("L", 0)), 32, "stretch")


def test_pillows_pixel_limit_is_left_as_it_is():
    program = [
        "from PIL import Image",
        "before = Image.MAX_IMAGE_PIXELS",
        "import impasto_dataset.images",
        "assert Image.MAX_IMAGE_PIXELS == before",
    ]
    subprocess.run([sys.executable, "-c", "\n".join(program)], check=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("PNG", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"})]
)
def test_a_scan_past_pillows_limit_is_decoded(kind, options, monkeypatch):
    data = encoded(flat("L", 90), kind, **options)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr(images, "LARGE_PIXELS", 100)

    assert (decode(data, 32, "stretch") == 90).all()
