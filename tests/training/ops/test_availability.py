"""When the kernels cannot be used, the references take over and the user learns why."""

from pathlib import Path

import pytest
import torch

from impasto_core.errors import ImpastoError
from impasto_training import ops
from impasto_training.ops import parity
from impasto_training.ops.native import bias_act, build, launch


def use_bad_source(monkeypatch):
    source = Path("bad.cpp").absolute()
    source.write_text("unknown_name x;")
    monkeypatch.setattr(launch, "library_for", lambda device, dtype: build.build_for_cpu(dtype, source))


def remove_the_compiler(monkeypatch):
    use_bad_source(monkeypatch)
    monkeypatch.setenv("CXX", "no-such-compiler")


def make_a_kernel_wrong(monkeypatch):
    right = bias_act.bias_act
    monkeypatch.setattr(bias_act, "bias_act", lambda *arguments: right(*arguments) * 1.01)
    monkeypatch.setattr(parity, "digest", lambda *_: "not-checked-yet")


@pytest.mark.parametrize(
    ("cause_fault", "reason"),
    [
        (remove_the_compiler, "no C++ compiler"),
        (use_bad_source, "unknown_name"),
        (make_a_kernel_wrong, "off its reference"),
    ],
)
def test_a_failed_build_or_check_says_why(cause_fault, reason, kernel_mode, monkeypatch, caplog):
    cause_fault(monkeypatch)
    x = -torch.ones(1, 1, 1, 1)

    kernel_mode("auto")
    assert ops.bias_act(x, slope=0.5).item() == -0.5
    assert reason in caplog.text

    kernel_mode("require")
    with pytest.raises(ImpastoError, match="kernels for cpu fail"):
        ops.bias_act(x)


def test_an_unknown_mode_is_refused(kernel_mode):
    kernel_mode("on")
    with pytest.raises(ImpastoError, match="auto, off or require"):
        ops.has_kernels(torch.device("cpu"), torch.float32)


def test_the_reference_path_ends_with_its_block(kernel_mode):
    kernel_mode("require")
    with ops.reference_path():
        assert not ops.has_kernels(torch.device("cpu"), torch.float32)
    assert ops.has_kernels(torch.device("cpu"), torch.float32)
