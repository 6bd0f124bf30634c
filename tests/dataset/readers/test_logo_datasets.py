"""LLD and CIFAR-10 are read as they are published."""

import io
import pickle
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from impasto_core.errors import ImpastoError
from labelling import column
from makers import build_dataset, noise


def test_lld_logos_are_cropped_and_keep_their_labels():
    padded = np.zeros((3, 3, 40, 40), np.uint8)
    padded[:, :, :32, :32] = np.stack([noise(seed) for seed in range(3)]).transpose(0, 3, 1, 2)
    with h5py.File("LLD-logo.hdf5", "w") as file:
        file["data"] = padded
        file["shapes"] = [[3, 32, 32]] * 3
        file["labels/resnet1/rc_64"] = [7, 12]
        file["labels/ae_grayscale"] = [1, 1, 0]

    dataset = build_dataset(images="LLD-logo.hdf5")

    assert np.array_equal(dataset[2].image, noise(2))
    assert dataset[1].values == {"ae_grayscale": "1", "rc_64": "12"}
    assert dataset[2].values == {"ae_grayscale": "0", "rc_64": "UNKNOWN"}


def write_cifar(batch_name, content):
    with tarfile.open("cifar.tar.gz", "w:gz") as tar:
        for name in (batch_name, "test_batch"):
            info = tarfile.TarInfo(f"cifar-10-batches/{name}")
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))


@pytest.mark.parametrize("name", ["data_batch_1", "data_batch_1.bin"])
def test_cifar_is_read_in_both_versions(name):
    rows = np.stack([noise(seed).transpose(2, 0, 1).ravel() for seed in range(2)])
    if name.endswith(".bin"):
        write_cifar(name, np.hstack([np.uint8([[3], [9]]), rows]).tobytes())
    else:
        write_cifar(name, pickle.dumps({"data": rows, "labels": [3, 9]}, protocol=3))

    dataset = build_dataset(images="cifar.tar.gz")

    assert list(column(dataset, "class").values()) == ["cat", "truck"]
    assert np.array_equal(dataset[1].image, noise(1))


def test_a_cifar_batch_runs_no_code():
    write_cifar("data_batch_1", b"cos\nmkdir\n(S'made'\ntR.")
    with pytest.raises(ImpastoError, match=r"asks to run os\.mkdir"):
        build_dataset(images="cifar.tar.gz")
    assert not Path("made").exists()
