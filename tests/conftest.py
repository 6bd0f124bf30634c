"""Fixtures that tests of every package share."""

import logging
import os
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import settings

# Some tests compare runs bit for bit, so the number of threads must not follow the machine's load.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("IMPASTO_SHARED", ROOT.parent / "shared")).absolute()


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data. Tests that need it are skipped where it is absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"the reference data is not at {SHARED}; set IMPASTO_SHARED")
    return SHARED


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Run each test in an empty folder, because commands keep their state under the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def gallery(tmp_path_factory):
    """A dataset of 24 pictures whose style decides their colour. Tests must not change it."""
    from makers import build_gallery

    folder = tmp_path_factory.mktemp("gallery")
    with chdir(folder):
        return build_gallery(folder)


@pytest.fixture(scope="session")
def model_folder(gallery, tmp_path_factory):
    """The folder of a tiny model that has learnt the gallery's colours. Tests must not change it."""
    from makers import fit_model

    folder = tmp_path_factory.mktemp("model") / "model"
    fit_model(gallery, folder)
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """A function that runs a command in this process, checks its exit status, and returns all that it printed."""
    from impasto.cli.main import main

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["impasto", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        output = "".join(capsys.readouterr())
        assert stopped.value.code == status, output
        return output

    yield run

    # The command attached a handler to the captured stream, which is about to close.
    log = logging.getLogger("impasto")
    log.handlers = []
    log.propagate = True
