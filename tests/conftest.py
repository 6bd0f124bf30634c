import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("IMPASTO_SHARED", ROOT.parent / "shared")).absolute()


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip(f"the reference data is not at {SHARED}; set IMPASTO_SHARED")
    return SHARED


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Commands keep state under the working directory."""
    monkeypatch.chdir(tmp_path)
