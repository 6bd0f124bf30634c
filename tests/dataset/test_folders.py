"""A stored folder is whole or absent, whenever its writer dies."""

import errno
import itertools
from pathlib import Path

import pytest

from impasto_core.errors import ImpastoError
from impasto_core.folders import FolderFormat
from impasto_dataset import images
from impasto_dataset.build import decoding
from makers import build_dataset, write_pictures

FORMAT, OUT = FolderFormat("test", 1, "head.json", ("a",)), Path("out")
OLD, NEW = {"a": "old", "sub/b": "old"}, {"a": "new", "sub/c": "new"}


def store(files):
    with FORMAT.claim(OUT), FORMAT.write(OUT) as folder:
        (folder / "sub").mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
        FORMAT.write_header(folder, {})


def contents():
    paths = (path for path in OUT.rglob("*") if path.is_file() and ".partial" not in str(path))
    return {path.relative_to(OUT).as_posix(): path.read_text() for path in paths if path.name != "head.json"}


def test_dying_at_any_rename_never_leaves_a_mixture_under_a_header(monkeypatch):
    replace = Path.replace
    for fatal in range(5):
        store(OLD)
        calls = itertools.count()

        def mortal(self, target, fatal=fatal, calls=calls):
            if next(calls) == fatal:
                raise SystemExit
            return replace(self, target)

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Path, "replace", mortal)
            store(NEW)
        assert not FORMAT.holds(OUT) or contents() == OLD
        with FORMAT.claim(OUT):
            assert FORMAT.holds(OUT)
            assert contents() == (NEW if fatal else OLD)


def test_foreign_files_stay_wherever_they_lie():
    store(OLD)
    (OUT / "sub/mine").write_text("mine")
    store(NEW)
    assert contents() == NEW | {"sub/mine": "mine"}
    with pytest.raises(ImpastoError, match="sub/mine, which Impasto did not write"):
        store({"sub/mine": "ours"})
    assert contents() == NEW | {"sub/mine": "mine"}


def test_two_runs_cannot_share_a_folder():
    with FORMAT.claim(OUT.absolute()), pytest.raises(ImpastoError, match="Another run"):
        store(NEW)


def test_after_a_full_disk_a_build_goes_on_where_it_stopped(cli, monkeypatch):
    write_pictures("images", [f"{i}.png" for i in range(6)])
    monkeypatch.setattr(decoding, "SHARD_FILES", 2)
    write, writes, decode, decoded = decoding.write_shard, itertools.count(), images.decode_with_size, []

    def filling_up(path, rows):
        write(path, rows)
        if next(writes) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(decoding, "write_shard", filling_up)
    assert "Free some space" in cli("dataset", "build", "--images", "images", "--resolution", 32, status=2)
    assert not Path("data/dataset/manifest.json").exists()
    monkeypatch.setattr(images, "decode_with_size", lambda *arguments: decoded.append(1) or decode(*arguments))
    assert (len(build_dataset()), len(decoded)) == (6, 2)
