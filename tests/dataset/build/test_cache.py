"""A build reuses earlier work, goes on after a failure, and keeps the cache from piling up."""

import errno
import itertools
import shutil
from pathlib import Path

from impasto_dataset import embedding, images
from impasto_dataset.build import decoding
from labelling import build_labelled
from makers import build_dataset, write_pictures


def cached_shards():
    return list(Path(".impasto/images").glob("*/pixels.npy"))


def test_a_new_threshold_neither_decodes_nor_embeds_again(monkeypatch):
    first = build_labelled(["a.png"], [["id", "genre", "tags"], ["a", "x", "sky"]])
    monkeypatch.delattr(decoding, "_decode_in_order")
    monkeypatch.delattr(embedding, "embed")

    assert build_dataset(metadata="m.csv", min_support=2).fingerprint != first.fingerprint


def test_only_the_last_two_builds_of_a_folder_stay_cached(monkeypatch):
    write_pictures("images", ["a.png"])
    build_dataset("other", fit="pad")
    stray_file = Path(".impasto/images/notes.txt")
    stray_file.write_text("mine")

    for resolution in (32, 64, 128, 256):
        build_dataset(resolution=resolution)

    assert len(cached_shards()) == 3
    assert stray_file.exists()
    monkeypatch.delattr(decoding, "_decode_in_order")
    build_dataset(resolution=128)
    build_dataset("other", fit="pad")


def test_the_entries_of_a_deleted_dataset_go():
    write_pictures("images", ["a.png"])
    shutil.rmtree(build_dataset("other", resolution=64).path)

    build_dataset()

    assert len(cached_shards()) == 1


def test_after_a_full_disk_a_build_goes_on_where_it_stopped(cli, monkeypatch):
    write_pictures("images", [f"{number}.png" for number in range(6)])
    monkeypatch.setattr(decoding, "SHARD_FILES", 2)
    write_shard = decoding.write_shard
    writes = itertools.count(1)

    def fill_up_at_the_third_shard(path, rows):
        write_shard(path, rows)
        if next(writes) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(decoding, "write_shard", fill_up_at_the_third_shard)
    assert "Free some space" in cli("dataset", "build", "--images", "images", "--resolution", 32, status=2)
    assert not Path("data/dataset/manifest.json").exists()

    decode = images.decode_with_size
    decoded = []

    def decode_and_count(*arguments):
        decoded.append(arguments)
        return decode(*arguments)

    monkeypatch.setattr(images, "decode_with_size", decode_and_count)
    assert len(build_dataset()) == 6
    assert len(decoded) == 2
