"""Cells are read as their field's kind says, with numbers written in any ordinary way."""

from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from labelling import build_labelled, column
from makers import build_dataset, write_pictures


@pytest.mark.parametrize(
    "cells",
    [
        ["calm:25, wild:75"],
        ["calm: 25%; Wild: 75%"],
        ["calm:0,25|wild:0,75"],
        ["calm:0,25,wild:0,75"],
        ["{'calm': 0.25, 'wild': 0.75}"],
        ["wild", "calm", "wild,wild"],
        ["0,25; 0,75"],
        ["[1,3]"],
        ["0:1,1:3"],
    ],
)
def test_a_distribution_takes_weights_or_votes(cells):
    rows = [["id", "mood"], *(["a", cell] for cell in cells)]

    dataset = build_labelled(["a.png", "b.png"], rows, fields={"mood": "distribution"})

    assert column(dataset, "mood") == {"a": [0.25, 0.75], "b": None}


def read_numbers(separator, cells):
    write_pictures("images", ["a.png", "b.png"])
    lines = [f'{name}{separator}"{cell}"' for name, cell in zip("ab", cells, strict=True)]
    Path("m.csv").write_text("\n".join([f"file{separator}Size (cm)", *lines]))
    return build_dataset(metadata="m.csv", fields={"size_cm": "number"}).items["size_cm"].to_pylist()


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (",", ["-1.5", "n/a"], [-1.5, None]),
        (",", ["1.250", "3"], [1.25, 3]),
        (",", ["1,250", "2.5"], [1250, 2.5]),
        (";", ["1,250", "2,5"], [1.25, 2.5]),
        (";", ["1.250", "2,5"], [1250, 2.5]),
        (",", ["[1.5 -2]", "0.5,3"], [[1.5, -2], [0.5, 3]]),
        (";", ["1,5; -2", ""], [[1.5, -2], None]),
    ],
)
def test_a_column_of_numbers_settles_its_own_decimal_mark(separator, cells, expected):
    assert read_numbers(separator, cells) == expected


@pytest.mark.parametrize(
    ("separator", "cells", "message"),
    [
        (",", ["3", "1,250"], r"line 3.*may be 1\.25 or 1250"),
        (";", ["1.250", "3"], r"line 2.*may be 1\.25 or 1250"),
        (",", ["3", "c. 1890"], "line 3.*is no number"),
    ],
)
def test_a_doubtful_number_is_not_guessed(separator, cells, message):
    with pytest.raises(ImpastoError, match=message):
        read_numbers(separator, cells)


@pytest.mark.parametrize("name", ["mood", "रंग", "色", "لون", "цвет"])
def test_a_field_may_be_named_in_any_script(name):
    dataset = build_labelled(["a.png"], [["id", name.upper()], ["a", "calm, mostly"]], fields={name: "category"})
    assert column(dataset, name) == {"a": "calm, mostly"}
