import ctypes
import math
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import torch
import torch.nn.functional as F
from hypothesis import assume, given
from hypothesis import strategies as st

from impasto_dataset.errors import ImpastoError
from impasto_training import ops
from impasto_training.ops import build, kernels, native, parity, twins
from impasto_training.ops.conv import conv2d

CPU = torch.device("cpu")
axes = st.tuples(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3), st.integers(-1, 5), st.integers(-1, 5))
blur_axes = st.tuples(st.just(4), st.just(1), st.just(1), st.integers(-1, 5), st.integers(-1, 5))


@pytest.fixture(scope="module")
def gpu_threads():
    return native.open_library(build.build_for_cpu(Path(__file__).with_name("threads_on_host.cpp")))


def assert_same_derivatives(name, arguments):
    results, expected = (parity.derivatives(getattr(module, name), arguments) for module in (kernels, twins))
    assert max(map(parity.relative_error, results, expected)) < 1e-4


def test_kernels_agree_with_their_twins(device):
    parity.check(device)


def test_the_cuda_threads_agree_with_the_twins_when_run_on_a_cpu(gpu_threads, monkeypatch):
    monkeypatch.setattr(native, "library_for", lambda device: gpu_threads)
    monkeypatch.setitem(native.STRIPS, "cpu", native.STRIPS["cuda"])
    parity.check(CPU)


@pytest.mark.parametrize("thread", [0, 2**31 + 12345, 2**32 + 7, 2**33 - 1])
def test_a_thread_finds_its_place_in_a_tensor_past_32_bits(gpu_threads, thread):
    found = (ctypes.c_int64 * 4)()
    gpu_threads.locate((ctypes.c_int64 * 4)(128, 1024, 1024, 512), ctypes.c_int64(thread), found)
    assert tuple(found) == np.unravel_index(thread * 8, (128, 1024, 1024, 512))


@pytest.mark.skipif(sys.platform != "linux" and not os.environ.get("CI"), reason="nvcc needs Linux")
def test_the_cuda_kernels_compile_and_link_for_ampere_and_hopper():
    path = build.build_for_cuda([80, 90])
    assert native.open_library(path).bias_act
    assert all(f"-arch sm_{number}".encode() in path.read_bytes() for number in (80, 90))


@given(
    st.one_of(st.tuples(axes, axes), st.tuples(blur_axes, blur_axes)),
    st.sampled_from([1, 3, 16]),
    st.integers(3, 140),
)
def test_any_filter_agrees_with_its_twin(both, channels, width):
    x = torch.randn(2, 5, channels, width, generator=torch.Generator().manual_seed(0)).transpose(1, 2)
    assume(all(n * up + a + b >= taps for n, (taps, up, _, a, b) in zip(x.shape[2:], both, strict=True)))
    taps = np.outer(*(np.arange(1, axis[0] + 1) ** power for axis, power in zip(both, (0.5, -1.0), strict=True)))
    assert_same_derivatives("fir", (x, tuple(taps.ravel().tolist()), *both))


def test_resampling_agrees_with_scipy(either_path):
    x, taps = np.random.default_rng(0).normal(size=(6, 7)), [1.0, -2.0, 0.5, 3.0, 1.0]
    expected = scipy.signal.upfirdn(taps, scipy.signal.upfirdn(taps, x, 3, 2, axis=0), 3, 2, axis=1)
    result = ops.Resample.of(taps, (4, 2, 4, 2), up=3, down=2)(torch.tensor(x).float()[None, None])
    np.testing.assert_allclose(result[0, 0], expected, atol=1e-5)


def test_the_operators_pass_opcheck(device):
    def random(*shape):
        return torch.randn(shape, device=device, requires_grad=True)

    x, y, scale, noise = random(2, 4, 5, 5), random(2, 4, 5, 5).detach(), random(2, 4), random(2, 1, 5, 5)
    backward = ("bias_act_backward", (random(2, 4, 5, 5), y, x, scale, noise, 0.2, 1.5, 2.0))
    for name, arguments in [*parity.cases(4, random), backward]:
        assert set(torch.library.opcheck(getattr(torch.ops.impasto, name), arguments).values()) == {"SUCCESS"}


def test_odd_inputs_are_handled_or_refused():
    unaligned = torch.arange(65.0)[1:].view(1, 2, 2, 16).permute(0, 3, 1, 2)
    assert torch.equal(ops.bias_act(unaligned, gain=2), unaligned * 2)
    assert ops.bias_act(torch.empty(0, 16, 2, 2)).shape == (0, 16, 2, 2)
    assert ops.bias_act(torch.full((1, 16, 1, 1), math.nan).bfloat16(), slope=0.2, clamp=1).isnan().all()
    with pytest.raises(ValueError, match=r"Expected torch.float32 \(16,\)"):
        kernels.bias_act(unaligned, None, None, None, torch.zeros(3), 1.0, 1.0, math.inf)


@pytest.mark.parametrize(("stride", "padding", "transposed"), [(1, 1, False), (2, 0, False), (2, 0, True)])
def test_convolution_is_differentiable_twice(stride, padding, transposed):
    x, weight = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((1, 2, 5, 5), (2, 2, 3, 3)))
    expected = (F.conv_transpose2d if transposed else F.conv2d)(x, weight, None, stride, padding)
    assert torch.equal(conv2d(x, weight, stride, padding, transposed), expected)
    assert torch.autograd.gradgradcheck(lambda *inputs: conv2d(*inputs, stride, padding, transposed), (x, weight))


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("no compiler", "no C++ compiler"), ("bad source", "unknown_name"), ("wrong", "off its twin")],
)
def test_a_failed_build_or_check_says_why_and_the_twins_take_over(fault, reason, kernel_mode, monkeypatch, caplog):
    source = Path("bad.cpp").absolute()
    source.write_text("unknown_name x;")
    if fault == "wrong":
        right = native.bias_act
        monkeypatch.setattr(native, "bias_act", lambda *arguments: right(*arguments) * 1.01)
    else:
        monkeypatch.setattr(native, "library_for", lambda device: build.build_for_cpu(source))
    if fault == "no compiler":
        monkeypatch.setenv("CXX", "no-such-compiler")
    kernel_mode("auto")
    assert ops.bias_act(-torch.ones(1, 1, 1, 1), slope=0.5).item() == -0.5
    assert reason in caplog.text
    kernel_mode("require")
    with pytest.raises(ImpastoError, match="kernels for cpu fail"):
        ops.bias_act(torch.ones(1, 1, 1, 1))


def test_a_build_is_cached_until_its_source_changes(monkeypatch):
    monkeypatch.setenv("IMPASTO_KERNEL_CACHE", "a cache $with spaces")
    source = Path("one two.cpp").absolute()
    source.write_text('extern "C" int answer() { return 1; }')
    built_at = build.build_for_cpu(source).stat().st_mtime_ns
    assert build.build_for_cpu(source).stat().st_mtime_ns == built_at
    source.write_text('extern "C" int answer() { return 2; }')
    assert ctypes.CDLL(str(build.build_for_cpu(source))).answer() == 2
