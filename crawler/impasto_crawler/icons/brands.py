"""Real brand icons without a site: Simple Icons' shapes, rendered in each brand's colour."""

import random
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL
from impasto_crawler.output import claim_crawl, write_header

SIDE = 64
# A colour whose channels all exceed this would not show on white.
PALE = 215


@dataclass(frozen=True)
class Layout:
    """How a shape of 24 by 24 units is placed: its scale, and the corner radius of the tile under it, if it has one."""

    scale: float
    tile_radius: int | None = None


# Simple Icons has bare shapes, whereas site icons often stand on a tile. Three in five get one.
LAYOUTS = [
    Layout(scale=0.9),
    Layout(scale=0.9),
    Layout(scale=0.7, tile_radius=0),
    Layout(scale=0.66, tile_radius=5),
    Layout(scale=0.6, tile_radius=12),
]


def render_brands(out: Path, seed: int) -> int:
    """Write a crawl with a PNG for each brand, and return their number."""
    if not (find_spec("simple_icons_pack") and find_spec("resvg_py")):
        raise ImpastoError("Brand icons need simple-icons-pack and resvg-py. Install Impasto with its extra `logos`.")
    import resvg_py
    import simple_icons_pack

    icons = [getattr(simple_icons_pack, name) for name in sorted(dir(simple_icons_pack)) if name.startswith("SI_")]
    with claim_crawl(out, "brands"), CRAWL.write(out) as folder:
        (folder / "images").mkdir()
        for icon in tqdm(icons, desc="Rendering", unit=" icons", disable=None):
            layout = random.Random(f"{seed} {icon.slug}").choice(LAYOUTS)
            svg = _compose(icon.svg, icon.hex, layout)
            png = resvg_py.svg_to_bytes(svg, width=SIDE, height=SIDE, skip_system_fonts=True)
            (folder / "images" / f"{icon.slug}.png").write_bytes(png)
        write_header(folder, "brands", complete=True, found=len(icons))
    return len(icons)


def _compose(svg: str, colour_hex: str, layout: Layout) -> str:
    """Return an SVG of the icon's shapes in the brand's colour, or in white on a tile of that colour."""
    colour = f"#{colour_hex}"
    is_pale = min(bytes.fromhex(colour_hex)) > PALE
    if is_pale:
        tile = _tile("#222", layout.tile_radius or 0)
        ink = colour
    elif layout.tile_radius is not None:
        tile = _tile(colour, layout.tile_radius)
        ink = "#fff"
    else:
        tile = ""
        ink = colour
    shapes = "".join(re.findall(r"<path\b[^>]*/>", svg))
    offset = 12 * (1 - layout.scale)
    group = f'<g fill="{ink}" transform="translate({offset} {offset}) scale({layout.scale})">{shapes}</g>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">{tile}{group}</svg>'


def _tile(colour: str, radius: int) -> str:
    return f'<rect width="24" height="24" rx="{radius}" fill="{colour}"/>'
