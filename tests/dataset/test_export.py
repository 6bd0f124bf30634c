"""A dataset is exported as a zip that StyleGAN2-ADA, and Impasto itself, can read."""

import json
import zipfile

import numpy as np

from makers import build_dataset


def test_a_lone_category_is_exported_as_slot_numbers(gallery, cli):
    cli("dataset", "export", "--dataset", gallery.path, "--field", "style", "--out", "style.zip")

    again = build_dataset(images="style.zip")

    slots = {"UNKNOWN": "0", "Blue": "1", "Red": "2"}
    assert np.array_equal(again.images(range(24)), gallery.images(range(24)))
    assert again.items["class"].to_pylist() == [slots[style] for style in gallery.items["style"].to_pylist()]


def test_several_fields_are_exported_as_condition_vectors_and_never_over_a_file(gallery, cli):
    cli("dataset", "export", "--dataset", gallery.path, "--out", "all.zip")

    with zipfile.ZipFile("all.zip") as archive:
        name, label = json.loads(archive.read("dataset.json"))["labels"][1]
    assert name == "00000/img00000001.png"
    assert len(label) == gallery.schema.width
    assert label[:3] == [0, 0, 1]
    assert "already exists" in cli("dataset", "export", "--dataset", gallery.path, "--out", "all.zip", status=2)
