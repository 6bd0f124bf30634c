"""The number of threads follows the cores that other programs leave free."""

import subprocess
import sys
import time

import pytest
import torch

from impasto_core import cores
from impasto_training import threads


class Machine:
    """A stand-in for a machine's clocks and for PyTorch's number of threads."""

    def __init__(self, monkeypatch, logical_cores, default_threads, others_load, quota=None):
        self.threads = default_threads
        self.others_load = others_load
        self.usage = threads.Usage(wall=0, own=0, busy=0)
        monkeypatch.setattr(cores, "allowed_cores", lambda: set(range(logical_cores)))
        monkeypatch.setattr(cores, "usable_cores", lambda: quota or logical_cores)
        monkeypatch.setattr(threads.Usage, "now", lambda: self.usage)
        monkeypatch.setattr(threads, "time", self)
        monkeypatch.setattr(torch, "get_num_threads", lambda: self.threads)
        monkeypatch.setattr(torch, "set_num_threads", lambda count: setattr(self, "threads", count))
        self.fitter = threads.ThreadFitter()

    def monotonic(self):
        return self.usage.wall

    def sleep(self, seconds, own_load=0):
        self.usage = threads.Usage(
            wall=self.usage.wall + seconds,
            own=self.usage.own + seconds * own_load,
            busy=self.usage.busy + seconds * (own_load + self.others_load),
        )

    def threads_after_a_step(self):
        self.sleep(2, own_load=self.threads)
        self.fitter.fit()
        return self.threads


@pytest.mark.parametrize(
    ("logical_cores", "default_threads", "others_load", "expected"),
    [(2, 2, 0.05, 2), (2, 2, 0.6, 1), (2, 2, 2, 1), (16, 16, 5, 11), (16, 8, 5, 8)],
)
def test_training_starts_with_as_many_threads_as_cores_are_free(
    logical_cores, default_threads, others_load, expected, monkeypatch
):
    assert Machine(monkeypatch, logical_cores, default_threads, others_load).threads == expected


def test_a_quota_limits_the_threads_of_a_pytorch_that_was_imported_first(monkeypatch):
    assert Machine(monkeypatch, logical_cores=64, default_threads=64, others_load=0, quota=4).threads == 4


def test_threads_give_way_and_come_back(monkeypatch):
    machine = Machine(monkeypatch, logical_cores=4, default_threads=4, others_load=0)
    assert machine.threads_after_a_step() == 4
    machine.others_load = 2
    assert machine.threads_after_a_step() == 2
    machine.others_load = 0
    assert machine.threads_after_a_step() == 4


def test_a_number_that_the_program_sets_is_never_exceeded(monkeypatch):
    machine = Machine(monkeypatch, logical_cores=8, default_threads=8, others_load=0)
    torch.set_num_threads(3)
    assert machine.threads_after_a_step() == 3


def test_omp_num_threads_fixes_the_number(monkeypatch):
    monkeypatch.setattr(cores, "THREADS_ARE_CHOSEN", True)
    monkeypatch.setattr(threads, "_fitter", lambda: pytest.fail("the load was looked at"))
    threads.fit_threads()


def test_another_programs_work_counts_as_load():
    before = threads.Usage.now()
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"], check=True)
    time.sleep(0.02)
    after = threads.Usage.now()
    assert after.others_load_since(before) * (after.wall - before.wall) > 0.2
