"""What a synthetic picture shows: the genre lays it out, the painter colours it, and each tag adds a thing."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from impasto_crawler.sample.catalogue import Painting

CANVAS = 128


class Palette(NamedTuple):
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
CREAM, GOLD = "#fffaf0", "#ffc61a"


class Scene:
    """Coordinates run from 0 to 1, with y down."""

    def __init__(self, painting: Painting, outlined: bool) -> None:
        self.rng, self.colours = random.Random(painting.seed), PALETTES[painting.palette]
        self.image = Image.new("RGB", (CANVAS, CANVAS), self.colours.sky)
        self.pen = ImageDraw.Draw(self.image)
        self.outline = "#16130f" if outlined else None

    def near(self, value: float, spread: float = 0.05) -> float:
        return value + self.rng.uniform(-spread, spread)

    def shape(self, colour: str, points: Sequence[tuple[float, float]]) -> None:
        corners = [(x * CANVAS, y * CANVAS) for x, y in points]
        self.pen.polygon(corners, colour)
        if self.outline:
            self.pen.line([*corners, corners[0]], self.outline, 5, joint="curve")

    def box(self, colour: str, left: float, top: float, right: float, bottom: float) -> None:
        self.shape(colour, [(left, top), (right, top), (right, bottom), (left, bottom)])

    def oval(self, colour: str, x: float, y: float, across: float, down: float | None = None) -> None:
        down = down or across
        bounds = [CANVAS * edge for edge in (x - across, y - down, x + across, y + down)]
        self.pen.ellipse(bounds, colour, self.outline, 4)

    def wave(self, colour: str, level: float, height: float, cycles: float) -> None:
        phase = self.near(0, 1.2)
        crest = [(i / 20 - 0.1, level + height * math.sin(phase + cycles * math.tau * i / 20)) for i in range(25)]
        self.shape(colour, [*crest, (1.1, 1.1), (-0.1, 1.1)])


def landscape(s: Scene) -> None:
    for colour, x, peak in (
        (s.colours.light, s.near(0.72, 0.1), 0.38),
        (s.colours.middle, s.near(0.38, 0.1), 0.28),
    ):
        s.shape(colour, [(x - 0.55, 0.9), (x, s.near(peak)), (x + 0.55, 0.9)])
    s.wave(s.colours.dark, s.near(0.82, 0.03), 0.05, 0.8)


def marina(s: Scene) -> None:
    level, x = s.near(0.66, 0.03), s.near(0.5, 0.08)
    s.box(s.colours.middle, -0.1, level, 1.1, 1.1)
    s.wave(s.colours.light, 0.92, 0.02, 3)
    s.shape(CREAM, [(x - 0.04, s.near(0.22, 0.04)), (x + 0.22, level - 0.04), (x - 0.18, level - 0.04)])
    s.shape(
        s.colours.dark,
        [
            (x - 0.26, level - 0.02),
            (x + 0.28, level - 0.02),
            (x + 0.17, level + 0.12),
            (x - 0.17, level + 0.12),
        ],
    )


def cityscape(s: Scene) -> None:
    for i, top in enumerate((0.55, 0.36, 0.6, 0.42, 0.62)):
        left, top = i * 0.2, s.near(top, 0.08)
        s.box(s.colours.dark if i % 2 else s.colours.middle, left, top, left + 0.2, 1.1)
        for row in range(3 if i % 2 else 0):
            corner = ((left + 0.06) * CANVAS, (top + 0.08 + row * 0.17) * CANVAS)
            s.pen.rectangle([corner, (corner[0] + 10, corner[1] + 9)], s.colours.sky)


def still_life(s: Scene) -> None:
    table, x = s.near(0.76, 0.03), s.near(0.42)
    s.box(s.colours.dark, -0.1, table, 1.1, 1.1)
    s.box(s.colours.middle, x - 0.06, s.near(0.26, 0.04), x + 0.06, 0.5)
    s.oval(s.colours.middle, x, table - 0.14, s.near(0.19, 0.02), 0.2)
    s.oval(s.colours.light, s.near(0.76), table - 0.02, 0.11)


def portrait(s: Scene) -> None:
    x, y = s.near(0.5, 0.04), s.near(0.48, 0.03)
    s.oval(s.colours.dark, x, y - 0.02, s.near(0.26, 0.02), 0.3)
    s.oval(s.colours.middle, x, 1.06, s.near(0.42), 0.3)
    s.oval("#fbe3cd", x, y + 0.04, 0.17, 0.21)
    for side in (-1, 1):
        s.oval(s.colours.dark, x + side * 0.07, y + 0.02, 0.025)


def abstract(s: Scene) -> None:
    x, y = s.near(0.5, 0.1), s.near(0.55, 0.1)
    for i, colour in enumerate((s.colours.light, s.colours.dark, CREAM, s.colours.middle)):
        s.oval(colour, x, y, 0.46 - 0.11 * i)


def sun(s: Scene) -> None:
    s.oval(GOLD, s.near(0.82, 0.02), s.near(0.17, 0.02), 0.14)


def moon(s: Scene) -> None:
    x, y = s.near(0.18, 0.02), s.near(0.17, 0.02)
    s.oval(s.colours.dark, x, y, 0.16)
    s.oval(CREAM, x, y, 0.11)
    s.oval(s.colours.dark, x + 0.06, y - 0.03, 0.085)


def clouds(s: Scene) -> None:
    for x in (s.near(0.25), s.near(0.75)):
        s.oval("#ffffff", x - 0.03, 0.1, 0.1, 0.07)
        s.oval("#ffffff", x, 0.16, 0.2, 0.07)


def tree(s: Scene) -> None:
    x = s.near(0.16, 0.02)
    s.box("#4a2f1b", x - 0.03, 0.6, x + 0.03, 1.1)
    s.oval("#3f9b3a", x, s.near(0.56, 0.03), 0.14, 0.2)


def frame(s: Scene) -> None:
    s.pen.rectangle((0, 0, CANVAS - 1, CANVAS - 1), outline="#d9a520", width=10)


GENRES = {
    "landscape": landscape,
    "marina": marina,
    "cityscape": cityscape,
    "still life": still_life,
    "portrait": portrait,
    "abstract": abstract,
}
BEHIND, IN_FRONT = {"sun": sun, "moon": moon, "clouds": clouds}, {"tree": tree, "frame": frame}


def draw_scene(painting: Painting, outlined: bool) -> Image.Image:
    scene = Scene(painting, outlined)
    behind, in_front = ([draw for tag, draw in things.items() if tag in painting.tags] for things in (BEHIND, IN_FRONT))
    for draw in (*behind, GENRES[painting.genre], *in_front):
        draw(scene)
    return scene.image
