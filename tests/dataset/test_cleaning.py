import io
import pickle
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import skimage.data
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_dataset.shards import Shards
from makers import build_dataset, encoded, noise, write_csv


@pytest.fixture
def icons():
    half_white, half_black = noise(1), noise(2)
    half_white[:16], half_black[:16] = 255, 0
    flat = np.full((32, 32, 3), 90, np.uint8)
    pictures = {"flat": flat, "flat2": flat, "small": flat[:16, :16] + 1, "wide": flat[:20] + 2}
    Path("images").mkdir()
    for name, pixels in (pictures | {"light": half_white, "dark": half_black, "noise": noise(3)}).items():
        Path(f"images/{name}.png").write_bytes(encoded(pixels))


def test_each_drop_has_its_reason_and_can_be_undone(icons):
    cuts = {"sharp": True, "clean_bytes": 500, "worst_bytes": 2500, "min_white": 0.2}
    data = build_dataset(clean=cuts)
    assert data.manifest.dropped == {
        "wide.png": "not square",
        "small.png": "scaled up",
        "flat2.png": "duplicate: of flat",
        "noise.png": "too complex",
        "dark.png": "too little white",
    }
    assert [(item.id, item.image[0, 0, 0]) for item in map(data.__getitem__, range(2))] == [
        ("flat", 90),
        ("light", 255),
    ]
    assert len(Shards(data.path / "images")) == 2
    assert all((data.path / name).exists() for name in ("by-size.png", "by-white.png"))
    assert build_dataset(clean=cuts | {"keep": ["dark"]}).items["id"].to_pylist() == ["dark", "flat", "light"]
    assert build_dataset().manifest.sizes == {16: 1, 20: 1, 32: 5}


def test_labels_stay_with_their_pictures(icons):
    write_csv("m.csv", [["id", "class"], *([path.stem] * 2 for path in Path("images").iterdir())])
    items = build_dataset(metadata="m.csv", clean={}).items
    assert items["class"].equals(items["id"])
    assert len(items) == 5


@pytest.mark.parametrize(
    ("clean", "message"), [({"worst_bytes": 1}, "leaves no picture"), ({"keep": ["nois"]}, "no picture 'nois'")]
)
def test_a_mistaken_clean_up_is_refused(clean, message, icons):
    with pytest.raises(ImpastoError, match=message):
        build_dataset(clean=clean)


def test_the_face_filter_drops_a_portrait(icons):
    Image.fromarray(skimage.data.astronaut()[:256, 100:356]).save("images/person.png")
    dropped = build_dataset(resolution=64, clean={"faces": True}).manifest.dropped
    assert [name for name, reason in dropped.items() if reason == "a face"] == ["person.png"]


def test_lld_logos_are_cropped_and_keep_their_labels():
    slots = np.zeros((3, 3, 40, 40), np.uint8)
    slots[:, :, :32, :32] = np.stack([noise(i) for i in range(3)]).transpose(0, 3, 1, 2)
    with h5py.File("LLD-logo.hdf5", "w") as file:
        file["data"], file["shapes"] = slots, [[3, 32, 32]] * 3
        file["labels/resnet1/rc_64"], file["labels/ae_grayscale"] = [7, 12], [1, 1, 0]
    data = build_dataset(images="LLD-logo.hdf5")
    assert np.array_equal(data[2].image, noise(2))
    assert [data[i].values for i in (1, 2)] == [
        {"ae_grayscale": "1", "rc_64": "12"},
        {"ae_grayscale": "0", "rc_64": "UNKNOWN"},
    ]


def write_cifar(name, content):
    with tarfile.open("cifar.tar.gz", "w:gz") as tar:
        for each in (name, "test_batch"):
            (info := tarfile.TarInfo(f"cifar-10-batches/{each}")).size = len(content)
            tar.addfile(info, io.BytesIO(content))


@pytest.mark.parametrize("name", ["data_batch_1", "data_batch_1.bin"])
def test_cifar_is_read_in_both_versions(name):
    rows = np.stack([noise(i).transpose(2, 0, 1).ravel() for i in range(2)])
    binary = np.hstack([np.uint8([[3], [9]]), rows]).tobytes()
    write_cifar(name, binary if name.endswith(".bin") else pickle.dumps({"data": rows, "labels": [3, 9]}, 3))
    data = build_dataset(images="cifar.tar.gz")
    assert data.items["class"].to_pylist() == ["cat", "truck"]
    assert np.array_equal(data[1].image, noise(1))


def test_a_cifar_batch_runs_no_code():
    write_cifar("data_batch_1", b"cos\nmkdir\n(S'made'\ntR.")
    with pytest.raises(ImpastoError, match=r"asks to run os\.mkdir"):
        build_dataset(images="cifar.tar.gz")
    assert not Path("made").exists()
