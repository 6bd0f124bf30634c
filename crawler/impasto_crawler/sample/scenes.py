"""What a synthetic picture shows: the genre lays it out, the painter colours it, and each tag adds a thing."""

from PIL import Image

from impasto_crawler.sample.canvas import SIDE, Canvas
from impasto_crawler.sample.catalogue import Painting

CREAM = "#fffaf0"
GOLD = "#ffc61a"
SKIN = "#fbe3cd"
WHITE = "#ffffff"


def landscape(canvas: Canvas) -> None:
    """Draw two mountains behind rolling ground."""
    far_x = canvas.near(0.72, 0.1)
    near_x = canvas.near(0.38, 0.1)
    for colour, x, peak in ((canvas.colours.light, far_x, 0.38), (canvas.colours.middle, near_x, 0.28)):
        canvas.polygon(colour, [(x - 0.55, 0.9), (x, canvas.near(peak)), (x + 0.55, 0.9)])
    canvas.wave(canvas.colours.dark, level=canvas.near(0.82, 0.03), height=0.05, cycles=0.8)


def marina(canvas: Canvas) -> None:
    """Draw a sailing boat on the sea."""
    horizon = canvas.near(0.66, 0.03)
    x = canvas.near(0.5, 0.08)
    canvas.box(canvas.colours.middle, -0.1, horizon, 1.1, 1.1)
    canvas.wave(canvas.colours.light, level=0.92, height=0.02, cycles=3)
    sail = [(x - 0.04, canvas.near(0.22, 0.04)), (x + 0.22, horizon - 0.04), (x - 0.18, horizon - 0.04)]
    canvas.polygon(CREAM, sail)
    deck = horizon - 0.02
    keel = horizon + 0.12
    canvas.polygon(canvas.colours.dark, [(x - 0.26, deck), (x + 0.28, deck), (x + 0.17, keel), (x - 0.17, keel)])


def cityscape(canvas: Canvas) -> None:
    """Draw five houses, of which every second is a dark tower with windows."""
    for house, usual_top in enumerate((0.55, 0.36, 0.6, 0.42, 0.62)):
        left = house * 0.2
        top = canvas.near(usual_top, 0.08)
        is_tower = house % 2 == 1
        canvas.box(canvas.colours.dark if is_tower else canvas.colours.middle, left, top, left + 0.2, 1.1)
        if is_tower:
            for floor in range(3):
                x = (left + 0.06) * SIDE
                y = (top + 0.08 + floor * 0.17) * SIDE
                canvas.pen.rectangle([(x, y), (x + 10, y + 9)], canvas.colours.sky)


def still_life(canvas: Canvas) -> None:
    """Draw a vase and a fruit on a table."""
    table = canvas.near(0.76, 0.03)
    x = canvas.near(0.42)
    canvas.box(canvas.colours.dark, -0.1, table, 1.1, 1.1)
    canvas.box(canvas.colours.middle, x - 0.06, canvas.near(0.26, 0.04), x + 0.06, 0.5)
    canvas.oval(canvas.colours.middle, x, table - 0.14, radius=canvas.near(0.19, 0.02), y_radius=0.2)
    canvas.oval(canvas.colours.light, canvas.near(0.76), table - 0.02, radius=0.11)


def portrait(canvas: Canvas) -> None:
    """Draw hair, shoulders, a face and its eyes."""
    x = canvas.near(0.5, 0.04)
    y = canvas.near(0.48, 0.03)
    canvas.oval(canvas.colours.dark, x, y - 0.02, radius=canvas.near(0.26, 0.02), y_radius=0.3)
    canvas.oval(canvas.colours.middle, x, 1.06, radius=canvas.near(0.42), y_radius=0.3)
    canvas.oval(SKIN, x, y + 0.04, radius=0.17, y_radius=0.21)
    for side in (-1, 1):
        canvas.oval(canvas.colours.dark, x + side * 0.07, y + 0.02, radius=0.025)


def abstract(canvas: Canvas) -> None:
    """Draw four rings around one centre."""
    x = canvas.near(0.5, 0.1)
    y = canvas.near(0.55, 0.1)
    for ring, colour in enumerate((canvas.colours.light, canvas.colours.dark, CREAM, canvas.colours.middle)):
        canvas.oval(colour, x, y, radius=0.46 - 0.11 * ring)


def sun(canvas: Canvas) -> None:
    """Draw a sun at the top right."""
    canvas.oval(GOLD, canvas.near(0.82, 0.02), canvas.near(0.17, 0.02), radius=0.14)


def moon(canvas: Canvas) -> None:
    """Draw a crescent in a patch of night at the top left."""
    x = canvas.near(0.18, 0.02)
    y = canvas.near(0.17, 0.02)
    canvas.oval(canvas.colours.dark, x, y, radius=0.16)
    canvas.oval(CREAM, x, y, radius=0.11)
    canvas.oval(canvas.colours.dark, x + 0.06, y - 0.03, radius=0.085)


def clouds(canvas: Canvas) -> None:
    """Draw two clouds along the top."""
    for x in (canvas.near(0.25), canvas.near(0.75)):
        canvas.oval(WHITE, x - 0.03, 0.1, radius=0.1, y_radius=0.07)
        canvas.oval(WHITE, x, 0.16, radius=0.2, y_radius=0.07)


def tree(canvas: Canvas) -> None:
    """Draw a tree at the left."""
    x = canvas.near(0.16, 0.02)
    canvas.box("#4a2f1b", x - 0.03, 0.6, x + 0.03, 1.1)
    canvas.oval("#3f9b3a", x, canvas.near(0.56, 0.03), radius=0.14, y_radius=0.2)


def frame(canvas: Canvas) -> None:
    """Draw a gilded frame around the picture."""
    canvas.pen.rectangle((0, 0, SIDE - 1, SIDE - 1), outline="#d9a520", width=10)


GENRES = {
    "landscape": landscape,
    "marina": marina,
    "cityscape": cityscape,
    "still life": still_life,
    "portrait": portrait,
    "abstract": abstract,
}
TAGS_BEHIND = {"sun": sun, "moon": moon, "clouds": clouds}
TAGS_IN_FRONT = {"tree": tree, "frame": frame}


def draw_scene(painting: Painting, outlined: bool) -> Image.Image:
    """Return the painting's scene in flat colours, with dark outlines if asked."""
    canvas = Canvas(painting, outlined)
    behind = [draw for tag, draw in TAGS_BEHIND.items() if tag in painting.tags]
    in_front = [draw for tag, draw in TAGS_IN_FRONT.items() if tag in painting.tags]
    for draw in (*behind, GENRES[painting.genre], *in_front):
        draw(canvas)
    return canvas.image
