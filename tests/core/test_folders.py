"""A stored folder is whole or absent whenever its writer dies, and never costs a user's file."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from impasto_core.folders import FolderFormat

FORMAT = FolderFormat("test", 1, "head.json", ("a",))
OUT = Path("out")
OLD = {"a": "old", "sub/b": "old"}
NEW = {"a": "new", "sub/c": "new"}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def store(files, folder_format=FORMAT):
    with folder_format.claim(OUT), folder_format.write(OUT) as folder:
        write_files(folder, files)
        folder_format.write_header(folder, {"size": 1})


def contents():
    paths = (path for path in OUT.rglob("*") if path.is_file() and ".partial" not in str(path))
    return {path.relative_to(OUT).as_posix(): path.read_text() for path in paths if path.name != "head.json"}


@pytest.mark.parametrize("fatal_call", range(5))
def test_dying_at_any_rename_never_leaves_a_mixture_under_a_header(monkeypatch, fatal_call):
    store(OLD)
    rename = Path.replace
    calls = itertools.count()

    def rename_or_die(self, target):
        if next(calls) == fatal_call:
            raise SystemExit
        return rename(self, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", rename_or_die)
        store(NEW)
    assert not FORMAT.holds(OUT) or contents() == OLD
    with FORMAT.claim(OUT):
        assert FORMAT.holds(OUT)
        # The first rename is that of the new header, before which nothing counts.
        assert contents() == (OLD if fatal_call == 0 else NEW)


def test_foreign_files_stay_wherever_they_lie():
    store(OLD)
    (OUT / "sub/mine").write_text("mine")
    store(NEW)
    assert contents() == NEW | {"sub/mine": "mine"}
    with pytest.raises(ImpastoError, match="sub/mine, which Impasto did not write"):
        store({"sub/mine": "ours"})
    with pytest.raises(ImpastoError, match="sub/mine is no folder"):
        store({"sub/mine/deeper": "ours"})
    assert contents() == NEW | {"sub/mine": "mine"}


def test_a_folder_from_before_its_kind_had_a_header_is_replaced_as_far_as_it_is_recognised():
    write_files(OUT, OLD | {"mine": "mine"})
    with pytest.raises(ImpastoError, match="did not write"):
        store(NEW)
    store(NEW, replace(FORMAT, find_unheaded=lambda folder: [folder / "a", *folder.glob("sub/*")]))
    assert contents() == NEW | {"mine": "mine"}


@pytest.mark.parametrize("source", ["out", "out/pictures", "link/pictures"])
def test_a_folder_that_holds_an_input_is_refused(source):
    (OUT / "pictures").mkdir(parents=True)
    Path("link").symlink_to(OUT)
    with pytest.raises(ImpastoError, match="Keep the two apart"), FORMAT.claim(OUT, inputs=[None, Path(source)]):
        pass


def test_an_old_header_is_migrated_as_it_is_read():
    store(OLD)
    stored = (OUT / "head.json").read_bytes()
    later = replace(FORMAT, version=2, migrations={1: lambda header: {"width": header["size"]}})
    assert later.read_header(OUT) == {"width": 1}
    assert (OUT / "head.json").read_bytes() == stored


def test_two_runs_cannot_share_a_folder():
    with FORMAT.claim(OUT.absolute()), pytest.raises(ImpastoError, match="Another run"):
        store(NEW)
