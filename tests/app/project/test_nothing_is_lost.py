"""Random sequences of commands, edits, kills and full disks lose no file of the user's, no model and no picture.

The suite runs one short sequence. For a longer search, set IMPASTO_SEQUENCES to a range of seeds, such as `1-20`.
"""

import math
import os
import random
from pathlib import Path

import pytest

from faults import KILLED, Fault, run_command
from impasto_core.errors import ImpastoError
from impasto_training.storage.locating import find_model
from impasto_training.storage.model_files import is_intact, read_card
from makers import TINY_NETWORK, encoded, noise, write_csv
from projects import edit_params, repro

FIRST_SEED, _, LAST_SEED = os.environ.get("IMPASTO_SEQUENCES", "0").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)
STEPS = 25

# Files that lie among Impasto's outputs without being in the way of any.
BYSTANDERS = [
    "notes.txt",
    "data/mine.png",
    "data/crawl/images/mine.png",
    "data/dataset/notes.txt",
    "data/dataset/images/mine.npy",
    "metrics/mine.json",
    "models/main/mine.safetensors",
    "models/mine.pkl",
    "out/mine.png",
    "reports/main/evaluation/clusters/mine.png",
    "reports/main/evaluation/notes.md",
    "reports/main/live/plots/images/samples/mine.png",
    "reports/main/live/plots/metrics/mine.tsv",
    "reports/main/training/notes.csv",
    "reports/main/training/samples-mine.png",
]
# Files that have the very name that some command would write.
OBSTACLES = [
    "data/other/items.parquet",
    "export.zip",
    "metrics/second.json",
    "models/second/generator.safetensors",
    "out/seed0001.png",
    "reports/second/evaluation/report.md",
    "reports/second/live/metrics.json",
    "reports/second/samples.png",
    "reports/second/training/curves.csv",
    "sheet.png",
    "table.md",
]
STRAY_NAMES = [".DS_Store", "notes.txt", "step-copy.safetensors", "samples-copy.png", ".partial-x", "copy.json"]

# The commands that every project needs are drawn more often than the others.
USUAL_COMMANDS = [
    "dataset build --metrics metrics/dataset.json",
    "train",
    "generate models/main --seeds 2-3 -c genre=x --out out",
]
OTHER_COMMANDS = [
    "train --restart",
    "train --out models/second --seed 7",
    "train --from models/main",
    "train --out photos",
    "generate models/main --seeds 0-3 -c genre=y --out out",
    "generate models/main --seeds 0 --out photos",
    "grid models/main 0-1 --out sheet.png",
    "grid models/main 0-1 --out photos/0.png",
    "evaluate",
    "evaluate models/second",
    "evaluate --out labels.csv",
    "table --out table.md",
    "dataset build --out data/other --resolution 64",
    "dataset build --out photos",
    "dataset build --metrics labels.csv",
    "dataset export --out export.zip",
    "crawl sample",
    "crawl sample --out data/dataset",
    "prune",
    "init . --images photos",
    "upgrade",
]


class Session:
    """A user's work in the project in the working directory, with a record of all that must survive it."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.history = []
        self.user_files = {}
        self.fingerprints = set()
        self.pictures = set()
        self.label_rows = [["file", "genre"]]
        # How many changes each command made when it last ran, so that a fault can strike anywhere in it.
        self.changes = {}

    def write(self, name, contents):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        self.user_files[path] = contents

    def add_picture(self):
        number = len(self.label_rows) - 1
        self.write(f"photos/{number}.png", encoded(noise(number)))
        self.label_rows.append([f"{number}.png", "xy"[number % 2]])
        labels = write_csv("labels.csv", self.label_rows)
        self.user_files[labels] = labels.read_bytes()

    def change_a_setting(self):
        key, values = self.rng.choice([("seed", [0, 1, 2]), ("kimg", [0.004, 0.008, 0.012]), ("mirror", [True, False])])
        edit_params(train={key: self.rng.choice(values)})

    def strew_files(self):
        for name in [*self.rng.sample(BYSTANDERS, 4), self.rng.choice(OBSTACLES)]:
            if not Path(name).exists():
                self.write(name, self.rng.randbytes(100))

    def drop_stray_files_into_the_state(self):
        name = self.rng.choice(STRAY_NAMES)
        for folder in list(Path(".impasto").glob("**/")):
            (folder / name).write_bytes(b"stray")

    def run(self, command, fault=None):
        result = run_command(command.split(), fault)
        self.history.append(f"{command}: status {result.status}, {fault or 'no fault'}")
        is_killed = fault is not None and fault.kind == "kill" and result.status == KILLED
        assert result.status in (0, 2) or is_killed, result.output
        if fault is None:
            self.changes[command] = result.changes
        return result

    def run_a_random_command(self):
        command = self.rng.choice(USUAL_COMMANDS if self.rng.random() < 0.5 else OTHER_COMMANDS)
        kind = self.rng.choice([None, None, "kill", "full disk"])
        change = math.ceil(self.rng.random() * max(self.changes.get(command, 0), 20))
        self.run(command, Fault(kind, at=change) if kind else None)

    def take_a_random_step(self):
        edits = [self.add_picture, self.change_a_setting, self.strew_files, self.drop_stray_files_into_the_state]
        if self.rng.random() < 0.35:
            edit = self.rng.choice(edits)
            self.history.append(edit.__name__)
            edit()
        else:
            self.run_a_random_command()

    def check_that_nothing_is_lost(self):
        for path, contents in self.user_files.items():
            assert path.is_file(), f"{path} is gone"
            assert path.read_bytes() == contents, f"{path} was replaced"

        for folder in ("models/main", "models/second", "photos"):
            try:
                self.fingerprints.add(read_card(Path(folder)).fingerprint)
            except ImpastoError:
                continue
        for fingerprint in self.fingerprints:
            folder = find_model(fingerprint)
            assert folder is not None, f"the model {fingerprint} is gone"
            assert is_intact(folder), f"the model {fingerprint} is damaged"

        present = {path.read_bytes() for path in [*Path("out").glob("*.png"), *Path("out/.earlier").glob("*.png")]}
        assert self.pictures <= present, "a generated picture is gone"
        self.pictures = present


@pytest.mark.parametrize("seed", SEEDS)
def test_no_sequence_of_steps_loses_anything(cli, seed):
    session = Session(seed)
    for _ in range(6):
        session.add_picture()
    cli("init", ".", "--images", "photos", "--metadata", "labels.csv")
    edit_params(
        crawl={"paintings": 3},
        dataset={"resolution": 32, "min_support": 1, "fields": None},
        train={"kimg": 0.004, "batch": 4, "network": TINY_NETWORK, "feature_critic": {"weight": 0}},
        evaluate={"samples": 8, "features": {"size": 28}, "adherence": {"samples": 0}, "copies": {"samples": 0}},
    )
    try:
        for command in USUAL_COMMANDS:
            result = session.run(command)
            assert result.status == 0, result.output
        session.strew_files()
        for _ in range(STEPS):
            session.check_that_nothing_is_lost()
            session.take_a_random_step()
        session.check_that_nothing_is_lost()

        # Whatever happened, the project still works, under DVC too.
        for name in BYSTANDERS:
            session.write(name, b"mine")
        session.add_picture()
        assert repro("train") == ["dataset", "train@main"]
        for command in (USUAL_COMMANDS[-1], "evaluate"):
            result = session.run(command)
            assert result.status == 0, result.output
        session.check_that_nothing_is_lost()
    except AssertionError as failure:
        failure.add_note("The steps so far:\n  " + "\n  ".join(session.history))
        raise
