"""Runs that are shared by real processes, over gloo."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from makers import tiny_settings
from runs import IMPASTO

pytestmark = pytest.mark.usefixtures("two_classes")

TRAIN = ["train", "--dataset", "dataset", "--device", "cpu"]
SETTINGS = IMPASTO | {
    "ada": {"p": 0.5, "speed_kimg": 0.1, "stop_at": None},
    "precision": "float32",
    "micro_batch": 2,
}
RANK_SCRIPT = """
import torch
from impasto.project.params import load_params
from impasto_dataset.dataset import Dataset
from impasto_training.engine.batches import Batches
from impasto_training.engine.distributed import run_on_devices
from impasto_training.engine.loop import Loop
from impasto_training.recipes import make_recipe

def job(device, world):
    dataset = Dataset("dataset")
    recipe = make_recipe(load_params().training("main"), dataset, device)
    loop = Loop(recipe, Batches(dataset, recipe.schema, recipe.settings, device, world))
    for step in range(8):
        loop.step(step)
    outcome = {
        "state": recipe.state_dict(),
        "pixels": loop.batches.at(0).pixels,
        "z": torch.randn(4, generator=loop.rng),
        "gathered": world.concatenate([] if world.is_first else [torch.ones(3, 2)]),
    }
    torch.save(outcome, f"rank{world.rank}.pt")

run_on_devices(job, torch.device("cpu"), 1)
"""


def write_params(**settings):
    Path("params.yaml").write_text(json.dumps({"train": tiny_settings(**SETTINGS | settings).model_dump()}))


def start_training(**options):
    """Start `impasto train` for the model `m` in a process of its own."""
    command = [sys.executable, "-m", "impasto", *TRAIN, "--out", "m"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_until_training(process):
    """Wait for the first row of the curves, which comes after 16 steps."""
    curves = Path("reports/m/training/curves.csv")
    while process.poll() is None and not (curves.exists() and "loss" in curves.read_text()):
        time.sleep(0.05)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def test_ranks_under_torchrun_hold_equal_state_and_see_different_samples():
    write_params()
    Path("rank.py").write_text(RANK_SCRIPT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    subprocess.run([*torchrun, "--master-addr", "127.0.0.1", "--master-port", free_port(), "rank.py"], check=True)

    first = torch.load("rank0.pt")
    second = torch.load("rank1.pt")
    torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)
    assert first["state"]["ada.p"] != 0.5
    assert not torch.equal(first["pixels"], second["pixels"])
    assert not torch.equal(first["z"], second["z"])
    assert torch.equal(first["gathered"], torch.ones(3, 2))


def test_a_checkpoint_resumes_on_another_number_of_ranks_as_if_on_one(cli):
    write_params(learning_rate=0.0005)
    cli(*TRAIN, "--out", "mixed", "--kimg", 0.008)
    cli(*TRAIN, "--out", "mixed", "--kimg", 0.016, "--devices", 2)
    assert "Resuming at 0.016" in cli(*TRAIN, "--out", "mixed", "--kimg", 0.024)
    cli(*TRAIN, "--out", "one", "--kimg", 0.024)
    for network in ("generator", "discriminator"):
        one = load_file(f"one/{network}.safetensors")
        mixed = load_file(f"mixed/{network}.safetensors")
        torch.testing.assert_close(mixed, one, atol=2e-4, rtol=0)


@pytest.mark.parametrize(("how", "status"), [("dead rank", 2), ("ctrl-c", 130)])
def test_a_run_on_two_devices_ends_when_a_rank_dies_or_it_is_stopped(how, status):
    write_params(kimg=12, devices=2)
    with start_training(start_new_session=True) as process:
        wait_until_training(process)
        if how == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            psutil.Process(process.pid).children()[-1].kill()
        _, errors = process.communicate(timeout=60)
    assert process.returncode == status, errors
    assert "The same command resumes" in errors
    assert "Traceback" not in errors


def test_a_rank_on_another_machine_notices_a_death():
    write_params(kimg=12)
    group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "OMP_NUM_THREADS": "1"}
    with (
        start_training(env=os.environ | group | {"RANK": "0"}) as first,
        start_training(env=os.environ | group | {"RANK": "1"}) as second,
    ):
        wait_until_training(first)
        first.kill()
        _, errors = second.communicate(timeout=60)
    assert "Another process of this run is gone" in errors
    assert second.returncode == 2


def test_a_batch_that_the_devices_cannot_share_is_refused(cli):
    write_params(batch=3)
    assert "cannot be shared equally" in cli(*TRAIN, "--devices", 2, status=2)
