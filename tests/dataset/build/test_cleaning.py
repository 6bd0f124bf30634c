"""The clean-up drops pictures for stated reasons, and leaves the others' labels alone."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_dataset.shards import Shards
from labelling import column
from makers import build_dataset, encoded, noise, write_csv

CUTS = {"sharp": True, "clean_bytes": 500, "worst_bytes": 2500, "min_white": 0.2}


@pytest.fixture(autouse=True)
def _icons():
    flat = np.full((32, 32, 3), 90, np.uint8)
    half_white = noise(1)
    half_white[:16] = 255
    half_black = noise(2)
    half_black[:16] = 0
    pictures = {
        "flat": flat,
        "flat2": flat,
        "small": flat[:16, :16] + 1,
        "wide": flat[:20] + 2,
        "light": half_white,
        "dark": half_black,
        "noise": noise(3),
    }
    Path("images").mkdir()
    for name, pixels in pictures.items():
        Path(f"images/{name}.png").write_bytes(encoded(pixels))


def test_each_drop_has_its_reason():
    dataset = build_dataset(clean=CUTS)

    assert dataset.manifest.dropped == {
        "wide.png": "not square",
        "small.png": "scaled up",
        "flat2.png": "duplicate: of flat",
        "noise.png": "too complex",
        "dark.png": "too little white",
    }
    assert {item.id: item.image[0, 0, 0] for item in dataset} == {"flat": 90, "light": 255}
    assert len(Shards(dataset.path / "images")) == 2
    assert (dataset.path / "by-size.png").exists()
    assert (dataset.path / "by-white.png").exists()


def test_a_drop_can_be_undone():
    assert build_dataset(clean=CUTS | {"keep": ["dark"]}).items["id"].to_pylist() == ["dark", "flat", "light"]
    assert build_dataset().manifest.sizes == {16: 1, 20: 1, 32: 5}


def test_labels_stay_with_their_pictures():
    names = [path.stem for path in Path("images").iterdir()]
    write_csv("m.csv", [["id", "class"], *zip(names, names, strict=True)])

    dataset = build_dataset(metadata="m.csv", clean={})

    assert column(dataset, "class") == {name: name for name in ("dark", "flat", "light", "noise", "small")}


@pytest.mark.parametrize(
    ("clean", "message"), [({"worst_bytes": 1}, "leaves no picture"), ({"keep": ["nois"]}, "no picture 'nois'")]
)
def test_a_mistaken_clean_up_is_refused(clean, message):
    with pytest.raises(ImpastoError, match=message):
        build_dataset(clean=clean)


def test_the_face_filter_drops_a_portrait():
    from skimage.data import astronaut

    Image.fromarray(astronaut()[:256, 100:356]).save("images/person.png")

    dropped = build_dataset(resolution=64, clean={"faces": True}).manifest.dropped

    assert [name for name, reason in dropped.items() if reason == "a face"] == ["person.png"]
