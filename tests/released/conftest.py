"""A project as version 0.1.0 left it. record.py says how each of its files was made."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released_project(tmp_path):
    """Copy the released project into the working directory."""
    shutil.copytree(Path(__file__).parent / "project", tmp_path, dirs_exist_ok=True)
    (tmp_path / "state").rename(tmp_path / ".impasto")
