"""A project of a few labelled pictures, whose runs take a step or two."""

import json
from pathlib import Path

import pytest

from impasto_training.storage.model_files import read_card
from makers import TINY_NETWORK, build_dataset, write_pictures

# A step shows 4 pictures, which are 0.004 kimg.
SETTINGS = {"recipe": "stylegan2-ada", "kimg": 0.008, "batch": 4, "network": TINY_NETWORK}
QUICK = {"path_length_weight": 0, "r1_gamma": 0, "precision": "float32"}


class Project:
    """The working directory, with the commands that these tests run in it."""

    def __init__(self, cli):
        self.cli = cli
        self.set_pictures(6)
        self.set_params()

    def set_pictures(self, count):
        """Build the dataset from the first `count` pictures of two classes, and any others that are there."""
        write_pictures("images", [f"{'ab'[index % 2]}/{index}.png" for index in range(count)])
        self.build()

    def build(self):
        build_dataset("data/dataset")

    def set_params(self, name="main", **settings):
        Path("params.yaml").write_text(json.dumps({"train": SETTINGS | QUICK | settings, "models": {name: {}}}))

    def train(self, *flags, status=0):
        return self.cli("train", "--device", "cpu", *flags, status=status)

    def card(self, name="main"):
        return read_card(Path("models", name))


@pytest.fixture
def project(cli):
    return Project(cli)


@pytest.fixture(params=["truncated", "zeroed tail", "zeroed word"])
def damage(request):
    """Returns a function that damages a file in one of the ways in which crashes and bad copies do."""

    def apply(path):
        contents = bytearray(Path(path).read_bytes())
        if request.param == "truncated":
            del contents[-100:]
        elif request.param == "zeroed tail":
            contents[len(contents) // 2 :] = bytes(len(contents) - len(contents) // 2)
        else:
            end = len(contents.rstrip(b"\0"))
            contents[end - 4 : end] = bytes(4)
        Path(path).write_bytes(contents)

    return apply
