"""How a synthetic picture is finished: the style sets its surface, and the emotions its light."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from impasto_crawler.sample.catalogue import Painting
from impasto_crawler.sample.scenes import draw_scene

SIZE = 64
# Each pixel's row and column, of shape [SIZE, SIZE, 1], so that they broadcast over the colours.
Y, X = np.mgrid[:SIZE, :SIZE][..., None]
# This rises from 0 at the centre to 1 near the corners.
EDGE = (np.hypot(X - SIZE / 2, Y - SIZE / 2) / (0.62 * SIZE)).clip(0, 1)
# Squares of 4 px in three colours, one in every 16 by 16 px, with alternate rows shifted.
CONFETTI = np.array([(255, 70, 90), (255, 225, 50), (40, 200, 240)])[(X // 16 + Y // 16)[..., 0] % 3]
IS_CONFETTI = ((X + Y // 16 * 8) % 16 < 4) & ((Y + 10) % 16 < 4)


def _mix(image: NDArray, other: object, amount: object) -> NDArray:
    """Move `image` towards a colour or another image by `amount`, or away from it if that is negative."""
    return image + (np.asarray(other) - image) * amount


def _grey(image: NDArray) -> NDArray:
    return image @ np.array([[0.3], [0.59], [0.11]])


# What each emotion does to an image of shape [SIZE, SIZE, 3] with values from 0 to 255.
LIGHTS: dict[str, Callable[[NDArray], NDArray]] = {
    "contentment": lambda image: _mix(image, (255, 225, 170), 0.14),
    "sadness": lambda image: _mix(image, _grey(image) * (0.8, 0.84, 0.92), 0.7),
    "fear": lambda image: image * (0.8 - 0.7 * EDGE**2),
    "awe": lambda image: _mix(image, (255, 253, 235), 0.75 * (1 - Y / SIZE) ** 2),
    "excitement": lambda image: _mix(image, _grey(image), -0.9),
    "anger": lambda image: _mix(image, (215, 30, 20), 0.6 * (1 - Y / SIZE)),
    "amusement": lambda image: np.where(IS_CONFETTI, CONFETTI, image),
    "disgust": lambda image: _mix(image, (125, 135, 30), 0.42),
    "something else": lambda image: image,
}


def _surface(scene: Image.Image, style: str) -> NDArray:
    """Reduce a scene to SIZE and give it the texture of `style`. Ink's outlines are already drawn."""
    image = scene.resize((SIZE, SIZE), Image.Resampling.BOX)
    if style == "Mist":
        return _mix(np.asarray(image.filter(ImageFilter.GaussianBlur(3)), float), 255, 0.15)
    if style == "Mosaic":
        tiles = np.asarray(image.reduce(8).resize(image.size, Image.Resampling.NEAREST), float)
        is_grout = (X % 8 < 2) | (Y % 8 < 2)
        return tiles * np.where(is_grout, 0.8, 1)
    pixels = np.asarray(image, float)
    if style == "Woven":
        is_pale_thread = Y % 8 < 4
        return _mix(pixels, 255, np.where(is_pale_thread, 0.45, 0))
    if style == "Dotted":
        is_between_dots = np.hypot(X % 8 - 3.5, Y % 8 - 3.5) > 3.4
        return _mix(pixels, (255, 250, 240), np.where(is_between_dots, 0.7, 0))
    return pixels


def paint(painting: Painting) -> Image.Image:
    """Return the finished picture. Each emotion lights it in proportion to its votes."""
    scene = draw_scene(painting, outlined=painting.style == "Ink")
    image = _surface(scene, painting.style)
    votes_by_emotion = sorted(Counter(painting.votes).items())
    lit = sum(LIGHTS[emotion](image) * votes for emotion, votes in votes_by_emotion) / len(painting.votes)
    return Image.fromarray(np.clip(np.round(lit), 0, 255).astype(np.uint8))
