"""The canvas on which a synthetic scene is drawn, in its painter's colours."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from impasto_crawler.sample.catalogue import Painting

SIDE = 128
INK = "#16130f"


class Palette(NamedTuple):
    """The four colours of one imaginary painter."""

    sky: str
    light: str
    middle: str
    dark: str


PALETTES = {
    "Amber": Palette("#f8d79b", "#f0a848", "#c8702a", "#63351c"),
    "Cobalt": Palette("#b4d3f2", "#6ba1e0", "#3264b8", "#172b5c"),
    "Jade": Palette("#c3e8c8", "#70c294", "#2d8c68", "#14463c"),
    "Rose": Palette("#f9cdd4", "#ef8ea4", "#cc4a70", "#661f40"),
    "Violet": Palette("#dacbf2", "#ab8ade", "#7650b8", "#35205e"),
    "Slate": Palette("#d9dde0", "#a3adb5", "#68757f", "#2b333a"),
}


class Canvas:
    """A square picture with simple shapes to draw on it. Coordinates run from 0 to 1, with y down."""

    def __init__(self, painting: Painting, outlined: bool) -> None:
        self.colours = PALETTES[painting.palette]
        self.image = Image.new("RGB", (SIDE, SIDE), self.colours.sky)
        self.pen = ImageDraw.Draw(self.image)
        self._outline = INK if outlined else None
        self._rng = random.Random(painting.seed)

    def near(self, value: float, spread: float = 0.05) -> float:
        """Return a random number within `spread` of `value`."""
        return value + self._rng.uniform(-spread, spread)

    def polygon(self, colour: str, points: Sequence[tuple[float, float]]) -> None:
        """Draw a filled polygon."""
        corners = [(x * SIDE, y * SIDE) for x, y in points]
        self.pen.polygon(corners, colour)
        if self._outline:
            self.pen.line([*corners, corners[0]], self._outline, width=5, joint="curve")

    def box(self, colour: str, left: float, top: float, right: float, bottom: float) -> None:
        """Draw a filled rectangle."""
        self.polygon(colour, [(left, top), (right, top), (right, bottom), (left, bottom)])

    def oval(self, colour: str, x: float, y: float, radius: float, y_radius: float | None = None) -> None:
        """Draw a filled circle around (x, y), or with `y_radius` an ellipse."""
        y_radius = y_radius or radius
        bounds = [SIDE * edge for edge in (x - radius, y - y_radius, x + radius, y + y_radius)]
        self.pen.ellipse(bounds, colour, self._outline, width=4)

    def wave(self, colour: str, level: float, height: float, cycles: float) -> None:
        """Fill everything below a sine wave. It runs past the edges, so that only its crest has an outline."""
        phase = self.near(0, 1.2)
        crest = [
            (step / 20 - 0.1, level + height * math.sin(phase + cycles * math.tau * step / 20)) for step in range(25)
        ]
        self.polygon(colour, [*crest, (1.1, 1.1), (-0.1, 1.1)])
