"""The train stage: what it writes, how it resumes, and when it stops."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch

from impasto_core.errors import ImpastoError
from impasto_training import trainer
from impasto_training.augment import Ada
from impasto_training.engine import budget
from makers import build_dataset, tiny_settings, write_pictures
from runs import IMPASTO, before_each_step, forget_runs, record_steps, train_tiny

# With these settings, every kind of state changes within the run's 20 steps.
BUSY = IMPASTO | {"ada": {"p": 0.5, "target": 0.01, "speed_kimg": 1}, "mirror": True, "kimg": 0.08}


def press_ctrl_c_in_the_seventh_step(dataset, monkeypatch):
    def press(loop, step):
        if step == 6:
            os.kill(os.getpid(), signal.SIGINT)

    before_each_step(monkeypatch, press)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(dataset, "parts", **BUSY)


def crash_after_seven_steps(dataset, monkeypatch):
    def crash(loop, step):
        if step == 7:
            raise MemoryError

    before_each_step(monkeypatch, crash)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        train_tiny(dataset, "parts", **BUSY)


def ask_for_seven_steps(dataset, monkeypatch):
    train_tiny(dataset, "parts", **BUSY | {"kimg": 0.028})


@pytest.mark.parametrize("begin", [press_ctrl_c_in_the_seventh_step, crash_after_seven_steps, ask_for_seven_steps])
def test_a_resumed_run_ends_with_the_same_weights(begin, gallery, monkeypatch):
    whole = train_tiny(gallery, "whole", **BUSY)
    forget_runs()
    begin(gallery, monkeypatch)
    shutil.rmtree("reports")
    steps = record_steps(monkeypatch)
    assert train_tiny(gallery, "parts", **BUSY).card.fingerprint == whole.card.fingerprint
    assert steps == list(range(7, 20))
    assert pd.read_csv("reports/parts/curves.csv")["kimg"].tolist()[-2:] == [0.064, 0.08]


def test_a_run_killed_outright_resumes_bit_for_bit(gallery, cli):
    settings = tiny_settings(**BUSY | {"kimg": 0.2})
    Path("params.yaml").write_text(json.dumps({"train": settings.model_dump()}))
    command = ["train", "--dataset", str(gallery.path), "--device", "cpu", "--out"]
    with subprocess.Popen([sys.executable, "-m", "impasto", *command, "killed"]) as process:
        while process.poll() is None and not list(Path(".impasto").glob("checkpoints/*/step-*")):
            time.sleep(0.01)
        process.kill()
    assert "Resuming" in cli(*command, "killed")
    forget_runs()
    cli(*command, "whole")
    assert Path("killed/generator.safetensors").read_bytes() == Path("whole/generator.safetensors").read_bytes()


def test_a_timed_run_counts_its_minutes_across_commands(two_classes, monkeypatch):
    steps = []
    before_each_step(monkeypatch, lambda loop, step: steps.append(step))
    # On this clock, each step takes ten seconds.
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: 10 * len(steps)))
    assert train_tiny(two_classes, "m", minutes=0.5).card.images_seen == 3 * 4
    assert train_tiny(two_classes, "m", minutes=0.5).card.images_seen == 3 * 4
    timed = train_tiny(two_classes, "m", minutes=1)
    assert steps == list(range(6))
    forget_runs()
    assert train_tiny(two_classes, "counted", kimg=0.024).card.fingerprint == timed.card.fingerprint


def test_a_users_files_in_the_report_folder_are_safe(two_classes):
    folder = Path("reports/m")
    folder.mkdir(parents=True)
    for name in ("curves.csv", "samples-best.png"):
        (folder / name).write_text("mine")
    with pytest.raises(ImpastoError, match="Impasto did not write"):
        train_tiny(two_classes, "m", kimg=0.004)
    (folder / "curves.csv").rename(folder / "my-curves.csv")
    train_tiny(two_classes, "m", kimg=0.004)
    assert (folder / "samples-best.png").read_text() == (folder / "my-curves.csv").read_text() == "mine"


def test_other_settings_start_afresh_and_lose_no_checkpoint(gallery, monkeypatch):
    first = train_tiny(gallery, "m").card.fingerprint
    assert train_tiny(gallery, "m", seed=1).card.fingerprint != first
    assert train_tiny(gallery, "m", kimg=0.02).card.fingerprint != first
    steps = record_steps(monkeypatch)
    assert train_tiny(gallery, "m").card.fingerprint == first
    assert steps == []


@pytest.mark.parametrize("conditions", [[], ["utterance"], ["emotion", "style"]])
def test_any_subset_of_fields_can_be_the_condition(conditions, gallery):
    model = train_tiny(gallery, "m", conditions=conditions)
    assert sorted(model.generator.schema.names) == conditions
    assert {path.suffix for path in Path("m").iterdir()} == {".json", ".safetensors"}
    assert {"kimg", "generator_loss", "r1_penalty", "ada_p"} <= set(pd.read_csv("reports/m/curves.csv"))
    assert Path("reports/m/samples-000000040.png").exists()


def test_labels_that_all_became_unknown_do_not_train_unconditionally_unasked():
    write_pictures("images", ["cats/a.png", "dogs/b.png"])
    dataset = build_dataset(min_support=100)
    with pytest.raises(ImpastoError, match=r"Every class .* is UNKNOWN"):
        train_tiny(dataset, "m")
    assert train_tiny(dataset, "m", conditions=[]).generator.schema.width == 0


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(gallery, monkeypatch):
    def poison(loop, step):
        if step == 30:
            loop.recipe.generator.constant.data.fill_(torch.nan)

    before_each_step(monkeypatch, poison)
    with pytest.raises(ImpastoError, match=r"no longer finite.*best snapshot is m@0\.1,"):
        train_tiny(gallery, "m", kimg=0.2)
    assert not Path("m").exists()

    rescued = train_tiny(gallery, "m", kimg=0.1)
    forget_runs()
    assert rescued.card.fingerprint == train_tiny(gallery, "new", kimg=0.1).card.fingerprint


def test_a_runaway_augmentation_probability_stops_the_run_unless_allowed(gallery, monkeypatch):
    observe = Ada.observe
    always_overfitted = torch.tensor(1.0)
    monkeypatch.setattr(Ada, "observe", lambda ada, real_sign, *rest: observe(ada, always_overfitted, *rest))
    with pytest.raises(ImpastoError, match=r"run away to 1\.00.*best snapshot is m@0\.1,"):
        train_tiny(gallery, "m", kimg=0.2, ada={"speed_kimg": 0.12})

    steps = record_steps(monkeypatch)
    train_tiny(gallery, "m", kimg=0.2, ada={"speed_kimg": 0.12, "stop_at": None})
    assert steps[0] == 25
