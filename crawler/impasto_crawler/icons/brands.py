"""Real brand icons without a site: Simple Icons' shapes, rendered in each brand's colour."""

import random
import re
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL

SIDE = 64
# Simple Icons has bare shapes. Site icons often stand on a tile, so some get one, of this corner radius and scale.
LAYOUTS = [(None, 0.9), (None, 0.9), (0, 0.7), (5, 0.66), (12, 0.6)]


def render_brands(out: Path, seed: int) -> int:
    """Write a crawl with a PNG for each brand, and return their number."""
    if not (find_spec("simple_icons_pack") and find_spec("resvg_py")):
        raise ImpastoError("Brand icons need simple-icons-pack and resvg-py. Install Impasto with its extra `logos`.")
    import resvg_py
    import simple_icons_pack

    icons = [getattr(simple_icons_pack, name) for name in sorted(dir(simple_icons_pack)) if name.startswith("SI_")]
    with CRAWL.claim(out):
        if CRAWL.holds(out) and CRAWL.read_header(out)["site"] != "brands":
            raise ImpastoError(f"{out} holds another kind of crawl. Choose another output folder.")
        with CRAWL.write(out) as folder:
            (folder / "images").mkdir()
            for icon in tqdm(icons, desc="Rendering", unit=" icons", disable=None):
                svg = _dressed(icon.svg, icon.hex, *random.Random(f"{seed} {icon.slug}").choice(LAYOUTS))
                png = resvg_py.svg_to_bytes(svg, width=SIDE, height=SIDE, skip_system_fonts=True)
                (folder / "images" / f"{icon.slug}.png").write_bytes(png)
            CRAWL.write_header(folder, {"complete": True, "synthetic": False, "site": "brands", "found": len(icons)})
    return len(icons)


def _dressed(svg: str, colour: str, radius: int | None, scale: float) -> str:
    is_pale = min(bytes.fromhex(colour)) > 215
    if radius is None and not is_pale:
        tile, ink = "", f"#{colour}"
    else:
        paper, ink = ("#222", f"#{colour}") if is_pale else (f"#{colour}", "#fff")
        tile = f'<rect width="24" height="24" rx="{radius or 0}" fill="{paper}"/>'
    shapes, offset = "".join(re.findall(r"<path\b[^>]*/>", svg)), 12 * (1 - scale)
    group = f'<g fill="{ink}" transform="translate({offset} {offset}) scale({scale})">{shapes}</g>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">{tile}{group}</svg>'
