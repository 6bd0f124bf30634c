"""`impasto crawl brands` renders each brand's icon in its colour, the same way every time."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from makers import build_dataset
from projects import snapshot

simple_icons_pack = pytest.importorskip("simple_icons_pack")
BRANDS = ["SI_DVC", "SI_GIT", "SI_NUMPY", "SI_PYTHON", "SI_PYTORCH", "SI_SCRAPY", "SI_SONY"]


@pytest.fixture(autouse=True)
def _few_brands(monkeypatch):
    monkeypatch.setattr(simple_icons_pack, "__dir__", lambda: BRANDS, raising=False)


def test_each_icon_has_its_brands_colour_and_shows_on_white(cli):
    assert f"Rendered {len(BRANDS)} icons" in cli("crawl", "brands")
    for name in BRANDS:
        icon = getattr(simple_icons_pack, name)
        pixels = np.asarray(Image.open(f"data/crawl/images/{icon.slug}.png").convert("RGBA"))
        assert pixels.shape == (64, 64, 4)
        assert (pixels == [*bytes.fromhex(icon.hex), 255]).all(axis=2).any()
    dataset = build_dataset(images="data/crawl")
    assert not dataset.manifest.synthetic
    # Sony's colour is white, so its icon needs a dark tile.
    assert all(picture.std() > 10 for picture in dataset.images(range(len(BRANDS))))


def test_the_seed_decides_the_layouts(cli):
    renders = []
    for seed in (0, 1, 0):
        Path("params.yaml").write_text(f"crawl: {{seed: {seed}}}")
        cli("crawl", "brands")
        renders.append(snapshot("data/crawl"))
    assert renders[0] == renders[2] != renders[1]
