import ctypes
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import torch
import torch.nn.functional as F
from hypothesis import assume, given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_training import ops
from impasto_training.ops import build, conv2d, kernels, launch, native, parity, reference
from impasto_training.ops.layer_spec import BINOMIAL, BLUR_LAST, LayerOperands, LayerSpec

CPU = torch.device("cpu")
axes = st.tuples(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3), st.integers(-1, 5), st.integers(-1, 5))
blur_axes = st.tuples(st.just(4), st.just(1), st.just(1), st.integers(-1, 5), st.integers(-1, 5))


@pytest.mark.parametrize("dtype", launch.DTYPES, ids=str)
def test_kernels_agree_with_their_twins(device, dtype):
    assert max(parity.check(device, dtype).values()) < parity.TOLERANCES[dtype]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU with 40 GB")
def test_a_tensor_past_32_bits_is_computed_to_its_end():
    x = torch.randn(1, 512, 512, 64, device="cuda").bfloat16().repeat(130, 1, 1, 1).permute(0, 3, 1, 2)
    x.requires_grad_()
    y, _ = ops.layer(LayerOperands(x), LayerSpec(BLUR_LAST, slope=0.2, pad=2))
    (dx,) = torch.autograd.grad(y, x, y.detach())
    assert x.numel() > 2**31
    assert all(torch.equal(each[0], each[-1]) and each[0].any() for each in (y, dx))


@pytest.mark.skipif(sys.platform != "linux" and not os.environ.get("CI"), reason="nvcc needs Linux")
@pytest.mark.parametrize(("dtype", "number"), [(torch.float16, 75), (torch.bfloat16, 80), (torch.float32, 90)], ids=str)
def test_the_cuda_kernels_compile_and_link(dtype, number):
    path = build.build_for_cuda(dtype, [number])
    assert launch.entry_point(path, "layer")
    assert f"-arch sm_{number}".encode() in path.read_bytes()


@given(
    st.one_of(st.tuples(axes, axes), st.tuples(blur_axes, blur_axes)),
    st.sampled_from([1, 3, 16]),
    st.integers(3, 140),
)
def test_any_filter_agrees_with_its_twin(both, channels, width):
    x = torch.randn(2, 5, channels, width, generator=torch.Generator().manual_seed(0)).transpose(1, 2)
    assume(all(n * up + a + b >= taps for n, (taps, up, _, a, b) in zip(x.shape[2:], both, strict=True)))
    taps = np.outer(*(np.arange(1, axis[0] + 1) ** power for axis, power in zip(both, (0.5, -1.0), strict=True)))
    arguments = (tuple(taps.ravel().tolist()), *both, None)
    results, expected = (parity.derivatives(lambda x, m=m: m.fir(x, *arguments), (x,)) for m in (kernels, reference))
    assert max(map(parity.relative_error, results, expected)) < 1e-4


@given(st.integers(1, 40), st.sampled_from([16, 32, 48, 128]), st.sampled_from([16, 64, 96]), st.sampled_from([4, 12]))
def test_winograds_convolution_agrees_with_the_direct_one(count, inputs, outputs, width):
    rng = torch.Generator().manual_seed(0)
    case = parity.convolution_case((count, inputs, 8, width), outputs, lambda *shape: torch.randn(shape, generator=rng))
    results, expected = (parity.derivatives(run, case.tensors) for run in (case.kernel, case.twin))
    assert max(map(parity.relative_error, results, expected)) < 1e-4


def test_resampling_agrees_with_scipy(either_path):
    x, taps = np.random.default_rng(0).normal(size=(6, 7)), [1.0, -2.0, 0.5, 3.0, 1.0]
    expected = scipy.signal.upfirdn(taps, scipy.signal.upfirdn(taps, x, 3, 2, axis=0), 3, 2, axis=1)
    result = ops.Resample.of(taps, (4, 2, 4, 2), up=3, down=2)(torch.tensor(x).float()[None, None])
    np.testing.assert_allclose(result[0, 0], expected, atol=1e-5)


def test_the_operators_pass_opcheck(device):
    def random(*shape):
        return torch.randn(shape, device=device, requires_grad=True)

    x, y, scale, noise = random(2, 4, 5, 5), random(2, 4, 5, 5).detach(), random(2, 4), random(2, 1, 5, 5)
    for name, arguments in {
        "bias_act": (x, scale, noise, random(), random(4), 0.2, 1.5, 2.0),
        "bias_act_backward": (random(2, 4, 5, 5), y, x, scale, noise, 0.2, 1.5, 2.0),
        "fir": (x, BINOMIAL, (4, 2, 1, 2, 1), (4, 2, 1, 2, 1), random(2, 4, 10, 10)),
    }.items():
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
        monkeypatch.setattr(parity, "digest", lambda *_: "another")
        monkeypatch.setattr(native, "bias_act", lambda *arguments: right(*arguments) * 1.01)
    else:
        monkeypatch.setattr(launch, "library_path", lambda device, dtype: build.build_for_cpu(dtype, source))
    if fault == "no compiler":
        monkeypatch.setenv("CXX", "no-such-compiler")
    kernel_mode("auto")
    assert ops.bias_act(-torch.ones(1, 1, 1, 1), slope=0.5).item() == -0.5
    assert reason in caplog.text
    kernel_mode("require")
    with pytest.raises(ImpastoError, match="kernels for cpu fail"):
        ops.bias_act(torch.ones(1, 1, 1, 1))


def test_builds_that_race_or_were_killed_leave_a_working_library(monkeypatch):
    monkeypatch.setenv("IMPASTO_KERNEL_CACHE", "cache")
    source = Path("a.cpp").absolute()
    source.write_text('extern "C" int answer() { return 7; }')
    script = f"from impasto_training.ops.build import *; build_for_cpu(torch.float32, Path({str(source)!r}))"
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as killed:
        while killed.poll() is None and not list(Path("cache").glob(".partial-*")):
            time.sleep(0.002)
        os.killpg(killed.pid, signal.SIGKILL)
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(lambda _: build.build_for_cpu(torch.float32, source), range(4)))
    assert [ctypes.CDLL(str(path)).answer() for path in paths] == [7]


def test_a_build_is_cached_until_its_source_changes(monkeypatch):
    monkeypatch.setenv("IMPASTO_KERNEL_CACHE", "a cache $with spaces")
    source = Path("one two.cpp").absolute()
    source.write_text('extern "C" int answer() { return 1; }')
    built_at = build.build_for_cpu(torch.float32, source).stat().st_mtime_ns
    assert build.build_for_cpu(torch.float32, source).stat().st_mtime_ns == built_at
    source.write_text('extern "C" int answer() { return 2; }')
    assert ctypes.CDLL(str(build.build_for_cpu(torch.float32, source))).answer() == 2
