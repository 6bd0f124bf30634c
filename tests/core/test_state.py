"""Caches notice damage, and state survives stray files and DVC's temporary copies of a project."""

import random
from pathlib import Path

import pytest

from impasto_core.state import cached, exclusive, state_path

CONTENTS = random.Random(0).randbytes(2**20)
DAMAGED = {
    "truncated": CONTENTS[:-1],
    "empty": b"",
    "zeroed end": CONTENTS[:-100] + bytes(100),
    "zeroed middle": CONTENTS[:500_000] + bytes(20_000) + CONTENTS[520_000:],
}


def make_folder(path):
    path.mkdir()
    (path / "pixels").write_bytes(CONTENTS)


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_entry_is_made_again(damage):
    cached("images", "file", lambda path: path.write_bytes(CONTENTS)).write_bytes(DAMAGED[damage])
    assert cached("images", "file", lambda path: path.write_bytes(CONTENTS)).read_bytes() == CONTENTS
    (cached("images", "folder", make_folder) / "pixels").write_bytes(DAMAGED[damage])
    assert (cached("images", "folder", make_folder) / "pixels").read_bytes() == CONTENTS


def test_an_intact_entry_is_used_even_with_a_stray_file_in_it():
    entry = cached("images", "key", make_folder)
    (entry / ".DS_Store").touch()
    assert cached("images", "key", lambda path: pytest.fail("made again")) == entry


def test_an_entry_that_a_killed_run_left_half_written_takes_no_space_once_it_is_made():
    state_path("images", ".partial-key").mkdir()
    make_folder(state_path("images", ".partial-key") / "key")
    entry = cached("images", "key", make_folder)
    assert list(Path(".impasto").rglob("pixels")) == [entry / "pixels"]


def test_what_a_killed_run_left_is_cleared():
    folder = state_path("crawls", "key")
    (folder / ".partial-folder" / ".partial-inner").mkdir(parents=True)
    (folder / ".partial-file").touch()
    with exclusive("crawls", "key"):
        assert not list(folder.glob(".partial-*"))


def test_a_queued_experiment_uses_the_state_of_its_project(tmp_path, monkeypatch):
    copy = tmp_path / ".dvc/tmp/exps/copy"
    copy.mkdir(parents=True)
    monkeypatch.chdir(copy)
    assert state_path("crawls", "key") == Path(".impasto/crawls/key")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert state_path("crawls", "key") == tmp_path / ".impasto/crawls/key"
