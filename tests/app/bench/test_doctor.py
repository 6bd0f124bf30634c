"""`impasto doctor` says what training will use, and how to mend what is missing."""

import shutil

import pytest
import torch

from impasto_training import ops
from impasto_training.ops.native import launch


@pytest.fixture
def doctor(cli):
    """Returns a function that runs the command, with nothing remembered, and returns its findings by topic."""

    def forget():
        ops.kernel_problem.cache_clear()
        launch.library_for.cache_clear()

    def run():
        forget()
        return dict(line.split(maxsplit=1) for line in cli("doctor", "--device", "cpu").splitlines())

    yield run
    forget()


def test_a_working_machine_reports_its_compiler_and_checked_kernels(doctor):
    findings = doctor()
    assert list(findings) == ["Software", "Device", "Threads", "Precision", "Compiler", "Kernels", "Git"]
    assert torch.__version__ in findings["Software"]
    assert findings["Kernels"].startswith("built and checked")


def test_a_missing_compiler_comes_with_its_remedy(doctor, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    finding = doctor()["Kernels"]
    assert finding.startswith("not used")
    assert "no-such-compiler" in finding
    assert "set CXX" in finding


def test_a_gpu_that_pytorch_cannot_see_is_pointed_out(doctor, monkeypatch):
    monkeypatch.setenv("IMPASTO_KERNELS", "off")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(shutil, "which", lambda name: "/usr/bin/nvidia-smi" if name == "nvidia-smi" else None)
    findings = doctor()
    assert "PyTorch cannot use the NVIDIA GPU" in findings["Device"]
    assert findings["Git"].startswith("missing")


def test_a_device_that_does_not_exist_is_refused(cli):
    assert "Try cpu or cuda" in cli("doctor", "--device", "abacus", status=2)
