"""The generated reference pages match the source."""

import runpy

import pytest

from projects import ROOT

PAGES = runpy.run_path(str(ROOT / "docs/write_reference.py"))["PAGES"]


@pytest.mark.parametrize("file_name", PAGES)
def test_the_page_is_current(file_name):
    written = (ROOT / "docs" / file_name).read_text("utf-8")

    assert written == PAGES[file_name](), "Run `make reference`."
