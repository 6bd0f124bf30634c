"""An open dataset never changes, and a damaged one is noticed and mended by building it again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from impasto_core.errors import ImpastoError
from impasto_dataset import Dataset
from labelling import build_labelled
from makers import build_dataset, encoded, noise, write_pictures

COUNT = 120


def build_tagged(word="tag"):
    names = [f"{number:03d}.png" for number in range(COUNT)]
    return build_labelled(names, [["file", "tags"], *([name, f"{word} {name[-5]}"] for name in names)])


def read_everything(path):
    dataset = Dataset(path)
    embeddings = dataset.embeddings("tags")
    return dataset.images(range(COUNT)), dataset.texts("tags"), embeddings.take(range(len(embeddings)))


def truncate(file, size):
    file.truncate(size // 2)


def zero_the_tail(file, size):
    file.seek(size // 2)
    file.write(bytes(size - size // 2))


def zero_a_sector(file, size):
    """Zero so little that a hash of samples of the file would not notice."""
    file.seek(4608)
    file.write(bytes(512))


def zero_near_the_start(file, size):
    file.seek(60)
    file.write(bytes(16))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("images/00000.npy", truncate),
        ("images/00000.npy", zero_the_tail),
        ("images/00000.npy", zero_a_sector),
        ("embeddings/tags/00000.npy", truncate),
        ("embeddings/tags/00000.npy", zero_the_tail),
        ("embeddings/tags.parquet", zero_the_tail),
        ("items.parquet", zero_near_the_start),
    ],
)
def test_damage_is_noticed_and_building_again_mends_it(name, damage):
    path = build_tagged().path
    expected = read_everything(path)
    with (path / name).open("r+b") as file:
        damage(file, (path / name).stat().st_size)

    with pytest.raises(ImpastoError, match="damaged"):
        read_everything(path)
    build_dataset(metadata="m.csv")

    np.testing.assert_equal(read_everything(path), expected)


def test_a_black_picture_is_not_taken_for_damage():
    Path("images").mkdir()
    Path("images/black.png").write_bytes(encoded(np.zeros((32, 32, 3), np.uint8)))

    assert not build_dataset()[0].image.any()


def test_an_open_dataset_is_unaffected_by_a_rebuild():
    build_labelled(["a.png"], [["file", "tags"], ["a", "sky"]])
    expected_embedding = Dataset("dataset").embeddings("tags").take([0])
    dataset = Dataset("dataset")

    Path("images/a.png").write_bytes(encoded(noise(7)))
    build_labelled([], [["file", "tags"], ["a", "boat"]])
    shutil.rmtree(".impasto")

    assert dataset.texts("tags") == ["sky"]
    assert np.array_equal(dataset.embeddings("tags").take([0]), expected_embedding)
    assert np.array_equal(dataset[0].image, noise(0))


def test_a_dataset_without_its_pictures_is_refused():
    write_pictures("images", ["a.png"])
    shutil.rmtree(build_dataset().path / "images")

    with pytest.raises(ImpastoError, match="damaged"):
        Dataset("dataset")


def test_a_dataset_of_a_later_format_is_refused():
    write_pictures("images", ["a.png"])
    manifest = build_dataset().path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))

    with pytest.raises(ImpastoError, match="Upgrade"):
        Dataset("dataset")
