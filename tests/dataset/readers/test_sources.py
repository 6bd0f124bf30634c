"""Every file of a folder or an archive is kept or accounted for, and the packing changes nothing."""

import os
import shutil
import tarfile
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest

from impasto_core.errors import ImpastoError
from impasto_dataset.build import decoding
from labelling import build_labelled, column
from makers import build_dataset, encoded, noise, write_pictures


def test_folder_tar_and_zip_give_one_fingerprint(monkeypatch):
    monkeypatch.setattr(decoding, "SHARD_FILES", 2)
    names = ["z/é.png", "z/b.PNG", "y/c.png", "y/d.png", "x/e.png"]
    first = build_labelled(names, [["file", "genre"], *([name, name[0]] for name in names)])
    with zipfile.ZipFile("mac.zip", "w") as archive:
        for name in names:
            archive.write(f"images/{name}", "top/" + unicodedata.normalize("NFD", name))
        archive.writestr("__MACOSX/top/._c.png", "junk")

    for source in ("mac.zip", shutil.make_archive("a", "tar", "images"), shutil.make_archive("a", "gztar", "images")):
        other = build_dataset("other", images=source, metadata="m.csv")

        assert other.fingerprint == first.fingerprint
        assert other.manifest.dropped == {}
        assert [item.id for item in other] == ["b", "c", "d", "e", "é"]
        assert np.array_equal(other.images(range(5)), [noise(seed) for seed in (1, 2, 3, 4, 0)])


def test_names_that_are_not_utf8_stay_apart():
    try:
        write_pictures("images", [os.fsdecode(f"{word}.png".encode("cp1251")) for word in ("кот", "дом")])
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only names in UTF-8")

    dataset = build_dataset()

    assert dataset.items["id"].to_pylist() == ["%E4%EE%EC", "%EA%EE%F2"]
    assert build_dataset(images=shutil.make_archive("a", "tar", "images")).fingerprint == dataset.fingerprint


def test_a_folder_that_cannot_be_listed_is_reported(monkeypatch):
    write_pictures("images", ["cats/a.png", "dogs/b.png"])
    scandir = os.scandir

    def refuse_dogs(path):
        if str(path).endswith("dogs"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    # Permissions do not bind root, which often runs the tests.
    monkeypatch.setattr(os, "scandir", refuse_dogs)

    assert build_dataset().manifest.dropped == {"dogs/": "a folder that cannot be listed: Permission denied"}


def test_links_count_alike_in_a_folder_and_in_a_tar():
    write_pictures("images", ["dogs/a.png"])
    Path("images/cats").mkdir()
    Path("images/cats/hard.png").hardlink_to("images/dogs/a.png")
    Path("images/cats/soft.png").symlink_to("../dogs/a.png")
    Path("images/cats/broken.png").symlink_to("nowhere.png")
    Path("images/cats/up").symlink_to("..")
    Path("images/canines").symlink_to("dogs")
    with tarfile.open("a.tar", "w") as tar:
        tar.add("images")

    for source in ("images", "a.tar"):
        dataset = build_dataset(images=source)

        expected = {"canines/a.png": "canines", "dogs/a.png": "dogs", "hard": "cats", "soft": "cats"}
        assert column(dataset, "class") == expected
        assert sorted(Path(name).name for name in dataset.manifest.dropped) == ["broken.png", "up"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_two_members_with_one_name_the_earlier_is_dropped():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.png", encoded(noise(0)))
        archive.writestr("a.png", encoded(noise(1)))

    dataset = build_dataset(images="a.zip")

    assert np.array_equal(dataset[0].image, noise(1))
    assert list(dataset.manifest.dropped.values()) == ["a later file has the same name"]


def test_a_zip_member_with_a_bad_checksum_is_dropped():
    damaged = encoded(noise(1))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.png", encoded(noise(0)))
        archive.writestr("b.png", damaged)
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(damaged[500:520], bytes(20)))

    assert "CRC" in build_dataset(images="a.zip").manifest.dropped["b.png"]


def test_an_encrypted_zip_gets_a_message():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.png", encoded(noise(0)))
        # Python cannot encrypt, but this flag is all that a reader goes by.
        archive.getinfo("a.png").flag_bits |= 1

    with pytest.raises(ImpastoError, match="is encrypted"):
        build_dataset(images="a.zip")


def test_names_in_an_archive_write_nothing_outside(tmp_path):
    Path("deep/work").mkdir(parents=True)
    with zipfile.ZipFile("deep/work/a.zip", "w") as archive:
        archive.writestr("../../escaped.png", encoded(noise(0)))

    dataset = build_dataset("deep/work/out", images="deep/work/a.zip")

    assert dataset[0].id == "escaped"
    assert not list(tmp_path.rglob("escaped*"))
