"""A row finds its picture however it is spelled, and never lands on another."""

import pytest

from impasto_core.errors import ImpastoError
from labelling import build_labelled, column


@pytest.mark.parametrize(
    "name", ["é_v1.2", "sub/é_v1.2.png", r"C:\art\sub\é_v1.2.png", "e\u0301_v1.2", "É-V1.2.JPG", "./sub/é_v1.2"]
)
def test_a_row_finds_its_picture_however_it_is_spelled(name):
    dataset = build_labelled(["sub/é_v1.2.png", "sub/other.png"], [["path", "genre"], [name, "x"]])
    assert column(dataset, "genre") == {"é_v1.2": "x", "other": "UNKNOWN"}


def test_namesakes_never_get_each_others_labels():
    rows = [["path", "genre"], ["cats/1", "cat"], ["1", "either"], ["birds/2", "bird"]]

    dataset = build_labelled(["cats/1.png", "dogs/1.png", "dogs/2.png"], rows)

    assert column(dataset, "genre") == {"2": "UNKNOWN", "cats/1.png": "cat", "dogs/1.png": "UNKNOWN"}
    assert dataset.manifest.tables["metadata"].dropped == {
        "names several pictures": {"1": 1},
        "no picture": {"birds/2": 1},
    }


@pytest.mark.parametrize(
    ("files", "labels", "expected"),
    [
        (["dogs/1.png", "dogs/2.png"], {"dogs/1": "dog", "cats/1": "cat", "cats/2": "cat"}, ["dog", "UNKNOWN"]),
        (["1.png", "2.png"], {"dogs/1": "dog", "cats/1": "cat", "cats/2": "cat"}, ["UNKNOWN", "cat"]),
        (["1.png", "2.png"], {"1.png": "dog", "1.jpg": "cat", "2.jpg": "cat"}, ["dog", "cat"]),
        (["1.png", "2.png"], {"1": "dog", "-2": "cat"}, ["dog", "UNKNOWN"]),
    ],
)
def test_a_row_about_a_missing_file_does_not_land_on_a_similar_one(files, labels, expected):
    dataset = build_labelled(files, [["path", "genre"], *labels.items()])
    assert dataset.items["genre"].to_pylist() == expected


def test_a_split_column_says_which_namesake_is_meant():
    rows = [["name", "label", "split"], ["1.png", "ink", "train"], ["1.png", "oil", "test"]]

    dataset = build_labelled(["train/1.png", "test/1.png"], rows)

    assert column(dataset, "class") == {"train/1.png": "ink", "test/1.png": "oil"}


def test_a_folder_column_says_which_namesake_is_meant():
    rows = [["name", "folder", "genre"], ["1", "cats", "x"], ["1", "dogs", "y"], ["1", "birds", "z"]]

    dataset = build_labelled(["cats/1.png", "old/dogs/small/1.png", "1.png"], rows)

    assert column(dataset, "genre") == {"cats/1.png": "x", "old/dogs/small/1.png": "y", "1.png": "UNKNOWN"}


def test_a_table_whose_names_are_all_ambiguous_is_refused():
    with pytest.raises(ImpastoError, match="which several pictures bear"):
        build_labelled(["cats/1.png", "dogs/1.png"], [["file", "genre"], ["1.png", "x"]])
