"""A container's CPU quota limits the threads, under both versions of Linux's control groups."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from impasto_core import cores


@pytest.fixture
def cgroups(monkeypatch, tmp_path):
    """Returns a function that lays out a machine with 64 cores, from /proc/self/cgroup and the groups' files."""

    def lay_out(own_groups, files):
        Path("own").write_text(own_groups)
        for name, text in files.items():
            Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
            Path("tree", name).write_text(f"{text}\n")

    monkeypatch.setattr(cores, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path / "tree")
    monkeypatch.setattr(cores, "allowed_cores", lambda: set(range(64)))
    return lay_out


@pytest.mark.parametrize(
    ("own_groups", "files", "expected"),
    [
        pytest.param("0::/", {"cpu.max": "400000 100000"}, 4, id="container"),
        pytest.param("0::/", {"cpu.max": "max 100000"}, 64, id="no quota"),
        pytest.param("0::/", {"cpu.max": "50000 100000"}, 1, id="half a core"),
        pytest.param("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2, id="ancestor"),
        pytest.param(
            "5:cpuset:/\n4:cpu,cpuacct:/docker/1f",
            {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"},
            3,
            id="version 1",
        ),
        pytest.param("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, id="none in 1"),
    ],
)
def test_the_quota_limits_the_usable_cores(own_groups, files, expected, cgroups):
    cgroups(own_groups, files)
    assert cores.usable_cores() == expected


@pytest.mark.parametrize(("chosen", "expected"), [(None, "4"), ("9", "9")])
def test_the_libraries_are_told_of_a_quota_unless_the_user_has_chosen(chosen, expected, cgroups, monkeypatch):
    cgroups("0::/", {"cpu.max": "400000 100000"})
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": chosen} if chosen else {})
    monkeypatch.setattr(cores, "THREADS_ARE_CHOSEN", bool(chosen))
    cores.configure_thread_pools()
    assert os.environ["OMP_NUM_THREADS"] == expected


@pytest.mark.parametrize("package", ["impasto", "impasto_training"])
def test_importing_a_package_shortens_the_spinning_before_pytorch_loads(package):
    script = f"import {package}, os, sys; print(os.environ['GOMP_SPINCOUNT'], 'torch' in sys.modules)"
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == [str(cores.SPIN_COUNT), "False"]
