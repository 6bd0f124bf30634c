"""Subfolders give classes and splits, and are never mistaken for one another."""

import pytest

from impasto_core.errors import ImpastoError
from impasto_dataset.readers.subfolders import read_subfolders
from labelling import build_labelled, column
from makers import build_dataset, write_pictures


def read(folders, reading="auto"):
    paths = [f"{folder}/1.png" for folder in folders]
    result = read_subfolders(paths, archives=(), reading=reading)
    return [result.classes.get(path) for path in paths], [result.splits.get(path) for path in paths]


@pytest.mark.parametrize(
    ("folders", "classes", "splits"),
    [
        (["top/cats", "top/dogs/old"], ["cats", "dogs"], [None, None]),
        (["train/cats", "train/dogs", "Test/cats"], ["cats", "dogs", "cats"], ["train", "train", "test"]),
        (["cats/train", "dogs/val"], ["cats", "dogs"], ["train", "validation"]),
        (["train/cats", "train/dogs", "test"], ["cats", "dogs", None], ["train", "train", "test"]),
        (["train2014", "val2017"], [None, None], ["train", "validation"]),
        (["trainA", "trainB", "testA"], ["A", "B", "A"], ["train", "train", "test"]),
        (["boat", "train", "contest"], ["boat", "train", "contest"], [None, None, None]),
        (["train/train", "train/boat", "test/train"], ["train", "boat", "train"], ["train", "train", "test"]),
        (["00000", "00001"], [None, None], [None, None]),
    ],
)
def test_folders_are_read_as_they_were_meant(folders, classes, splits):
    assert read(folders) == (classes, splits)


def test_folders_that_may_be_either_need_a_choice():
    folders = ["train", "test", "extra"]

    with pytest.raises(ImpastoError, match="`--subfolders splits` or `--subfolders classes`"):
        read(folders)

    assert read(folders, "classes") == (folders, [None] * 3)
    assert read(folders, "splits") == ([None] * 3, folders)
    assert read(folders, "none") == ([None] * 3, [None] * 3)


def test_a_split_is_no_condition():
    write_pictures("images", ["train/ink/a.png", "train/oil/b.png", "test/ink/c.png"])

    dataset = build_dataset()

    assert dataset.schema.names == ["class"]
    assert [(item.values["class"], item.split) for item in dataset] == [
        ("ink", "train"),
        ("oil", "train"),
        ("ink", "test"),
    ]


@pytest.mark.parametrize(
    ("heading", "values", "fields", "expected"),
    [
        ("painter", ["Ada", "Bo"], None, ["painter", "class"]),
        ("style", ["Ink", "Oil"], None, ["style"]),
        ("painter", ["Ada", "Bo"], {"painter": "category"}, ["painter"]),
        ("mood", ["calm", "wild"], {"mood": "category", "class": "category"}, ["class", "mood"]),
    ],
)
def test_subfolders_join_a_table_unless_they_repeat_it_or_are_left_out(heading, values, fields, expected):
    rows = [["file", heading], *zip("ab", values, strict=True)]

    dataset = build_labelled(["ink/a.png", "oil/b.png"], rows, fields=fields)

    assert dataset.schema.names == expected
    assert any("subfolders" in note for note in dataset.manifest.notes)
    if "class" in expected:
        assert column(dataset, "class") == {"a": "ink", "b": "oil"}
