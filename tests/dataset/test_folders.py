"""A build that fills the disk loses nothing."""

import errno
import itertools
from pathlib import Path

from impasto_dataset import images
from impasto_dataset.build import decoding
from makers import build_dataset, write_pictures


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
