"""Runs shared by real processes over gloo."""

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

SETTINGS = {"ada": {"p": 0.5, "speed_kimg": 0.1, "stop_at": None}, "precision": "float32", "micro_batch": 2}
RANK = """
import torch
from impasto_dataset.dataset import Dataset
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.recipes.stylegan import StyleGanAda
from impasto_training.engine.distributed import run_on_devices
from impasto.project.params import load_params

def job(device, world):
    data, settings = Dataset("dataset"), load_params().train
    gan = StyleGanAda(settings, data.schema, 32, device, torch.float32)
    loop = Loop(gan.recipe(), Batches(data, data.schema, settings, device, world))
    for step in range(8):
        loop.step(step)
    seen = {"pixels": loop.batches.at(0).pixels, "z": torch.randn(4, generator=loop.rng)}
    rows = world.concatenate([torch.ones(3, 2)] if world.rank else [])
    torch.save((gan.state_dict(), seen, rows), f"rank{world.rank}.pt")

run_on_devices(job, torch.device("cpu"), 1)
"""


def write_params(**settings):
    Path("params.yaml").write_text(json.dumps({"train": tiny_settings(**SETTINGS | settings).model_dump()}))


def start(*arguments, **options):
    command = [sys.executable, "-m", "impasto", "train", "--dataset", "dataset", "--device", "cpu", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_for_curves(process, name):
    while process.poll() is None and not list(Path("reports", name).glob("training/curves.csv")):
        time.sleep(0.05)
    time.sleep(1)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def test_ranks_under_torchrun_hold_equal_state_and_see_different_samples(two_classes):
    write_params()
    Path("rank.py").write_text(RANK)
    place = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *place, "rank.py"], check=True
    )
    (first, seen, rows), (second, other, _) = (torch.load(f"rank{rank}.pt") for rank in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert first["ada.p"] != 0.5
    assert not any(torch.equal(seen[name], other[name]) for name in seen)
    assert torch.equal(rows, torch.ones(3, 2))


def test_a_checkpoint_resumes_on_another_number_of_ranks_as_if_on_one(two_classes, cli):
    write_params(learning_rate=0.0005)
    command = ["train", "--dataset", "dataset", "--device", "cpu", "--out"]
    cli(*command, "one", "--kimg", 0.024)
    cli(*command, "mixed", "--kimg", 0.008)
    cli(*command, "mixed", "--kimg", 0.016, "--devices", 2)
    assert "Resuming at 0.016" in cli(*command, "mixed", "--kimg", 0.024)
    for name in ("generator", "discriminator"):
        one, mixed = (load_file(f"{folder}/{name}.safetensors") for folder in ("one", "mixed"))
        torch.testing.assert_close(mixed, one, atol=2e-4, rtol=0)


@pytest.mark.parametrize("how", ["dead rank", "ctrl-c"])
def test_a_run_on_two_devices_ends_when_a_rank_dies_or_it_is_stopped(how, two_classes):
    write_params(kimg=1000, devices=2)
    with start("--out", "m", start_new_session=True) as process:
        wait_for_curves(process, "m")
        if how == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            psutil.Process(process.pid).children()[-1].kill()
        _, errors = process.communicate(timeout=60)
    assert process.returncode == (130 if how == "ctrl-c" else 2), errors
    assert "The same command resumes" in errors
    assert "Traceback" not in errors


def test_a_rank_on_another_machine_notices_a_death(two_classes):
    write_params(kimg=1000)
    place = os.environ | {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": free_port(),
        "OMP_NUM_THREADS": "1",
    }
    with start("--out", "m", env=place | {"RANK": "0"}) as first, start(env=place | {"RANK": "1"}) as second:
        wait_for_curves(first, "m")
        first.kill()
        assert "Another process of this run is gone" in second.communicate(timeout=60)[1]
    assert second.returncode == 2


def test_a_batch_that_the_devices_cannot_share_is_refused(two_classes, cli):
    write_params(batch=3)
    assert "cannot be shared equally" in cli(
        "train", "--dataset", "dataset", "--device", "cpu", "--devices", 2, status=2
    )
