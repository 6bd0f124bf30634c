"""The key is the column whose cells name the pictures, and a doubt between two is never settled in silence."""

import random
import shutil
from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from labelling import build_labelled, column
from makers import build_dataset, write_csv, write_pictures

NUMBERS = [3, 1, 4, 2, 6, 5]
FILES = [f"{number}.png" for number in NUMBERS]
PARITY = {str(number): "odd" if number % 2 else "even" for number in NUMBERS}


def numbered_rows(headings, names):
    """Return a table whose first column counts the rows, and so names the wrong pictures."""
    return [headings, *zip(range(1, 7), names, PARITY.values(), strict=True)]


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("thumbnailUrl", "http://example.invalid/art/A00/A%201_8.jpg?size=2"),
        ("pic", "https://example.invalid/images/x/A 1_8.jpg!Large.jpg"),
        ("new_filename", "A 1_8.jpg"),
        ("作品", "A 1_8"),
        ("", "A 1_8.jpg"),
    ],
)
def test_the_key_may_have_any_heading(heading, name):
    rows = [["id", heading, "Artist Display Name"], [1035, name, "Maker, A"]]

    dataset = build_labelled(["A 1_8.jpg", "other.jpg"], rows)

    assert column(dataset, "painter") == {"A 1_8": "Maker, A", "other": "UNKNOWN"}


@pytest.mark.parametrize("headings", [["id", "file", "label"], ["file", "whatever", "label"]])
def test_file_names_beat_row_numbers_that_match_more_pictures(headings):
    dataset = build_labelled(FILES, numbered_rows(headings, ["typo.png", *FILES[1:]]))
    assert column(dataset, "class") == PARITY | {"3": "UNKNOWN"}


@pytest.mark.parametrize("headings", [["id", "file", "label"], ["", "id", "label"]])
def test_numbers_under_a_telling_heading_beat_row_numbers(headings):
    assert column(build_labelled(FILES, numbered_rows(headings, NUMBERS)), "class") == PARITY


def test_two_columns_of_numbers_need_a_stated_key():
    rows = numbered_rows(["id", "Object No", "label"], NUMBERS)

    with pytest.raises(ImpastoError, match=r"'id'.*'Object No'.*--key"):
        build_labelled(FILES, rows)

    assert column(build_labelled(FILES, rows, key="object no"), "class") == PARITY


def test_row_numbers_do_not_stand_in_for_file_names_that_fit_nothing():
    rows = numbered_rows(["id", "file", "label"], [f"scan-{name}" for name in FILES])
    with pytest.raises(ImpastoError, match="--key"):
        build_labelled(FILES, rows)


def test_numbered_labels_are_never_taken_for_the_key():
    with pytest.raises(ImpastoError, match="matches only 0"):
        build_labelled(["0.png", "1.png"], [["name", "label"], ["x", 1], ["y", 0]])


def test_a_stated_key_that_is_no_column_is_named():
    with pytest.raises(ImpastoError, match=r"no column 'fiel'.*file"):
        build_labelled(["a.png"], [["file", "label"], ["a", "x"]], key="fiel")


@pytest.mark.parametrize("seed", range(12))
def test_shuffling_renaming_and_repacking_change_no_label(seed):
    rng = random.Random(seed)
    folders = rng.choice([[""], ["x/", "y/"]])
    paths = [f"{folder}{number}.png" for folder in folders for number in range(1, 7)]
    write_pictures("images", paths)
    styles = {path: rng.choice(["Pop", "pop", "Op", "-1", "1"]) for path in paths}
    records = [
        {"file": path, "style": styles[path], "mood": f"calm:{rng.random()};wild:{rng.random()}", "year": 1900}
        for path in paths * 3
    ]
    fields = {"style": "category", "mood": "distribution", "year": "number"}

    def build(images, headings, key_heading):
        header = [key_heading if heading == "file" else heading for heading in headings]
        rows = [[record.get(heading, row) for heading in headings] for row, record in enumerate(records, 1)]
        return build_dataset(images=images, metadata=write_csv("m.csv", [header, *rows]), fields=fields)

    headings = ["id", "file", "style", "mood", "year"]
    original = build("images", headings, "file")
    rng.shuffle(records)
    rng.shuffle(headings)
    shutil.copytree("images", Path("wrapped", rng.choice(["", "top", "home/me/art"])), dirs_exist_ok=True)
    archive = shutil.make_archive("packed", rng.choice(["zip", "tar", "gztar"]), "wrapped")
    changed = build(archive, headings, rng.choice(["Datei", "ファイル", "name", "scan_url"]))

    assert changed.fingerprint == original.fingerprint
    for path, style in zip(original.items["path"].to_pylist(), original.items["style"].to_pylist(), strict=True):
        assert style.lower() == styles[path].lower()
