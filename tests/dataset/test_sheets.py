"""Sheets draw a label in any script that an installed font covers."""

import shutil
import subprocess

import numpy as np
import pytest

from impasto_dataset.sheets import sheet
from makers import noise


def drawn(label):
    return np.asarray(sheet([(label, noise(0)[None])], "", synthetic=False))


@pytest.mark.parametrize(
    ("first", "second"),
    [("кот", "дом"), ("ña", "na"), ("山水", "花鳥"), ("लाल", "हरा"), ("x: قط", "x: كل"), ("α 山", "β 山")],
)
def test_labels_of_equal_length_do_not_come_out_as_the_same_boxes(first, second):
    if not shutil.which("fc-list"):
        pytest.skip("fontconfig is needed to tell which scripts this machine's fonts cover")
    for character in set(first + second):
        if not subprocess.run(["fc-list", f":charset={ord(character):x}"], capture_output=True).stdout:
            pytest.skip(f"no installed font has {character}")

    assert not np.array_equal(drawn(first), drawn(second))


def test_many_rows_run_on_into_blocks_side_by_side():
    rows = [("", noise(seed)[None]) for seed in range(20)]

    flowing = sheet(rows, "", synthetic=False)
    tall = sheet(rows, "", synthetic=False, flow=False)

    assert flowing.width == 2 * tall.width
    assert tall.height - flowing.height == 10 * 66
