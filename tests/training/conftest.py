"""Fixtures that choose the device and the path through the operators."""

import sys
from functools import cache
from pathlib import Path

import pytest
import torch

from impasto_training import ops
from impasto_training.ops.native import build, fir, launch, layer
from makers import build_dataset, write_pictures


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    """The CPU, and then the GPU if there is one, with exact float32."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield torch.empty(0, device=request.param).device


@pytest.fixture
def kernel_mode(monkeypatch):
    """Returns a function that sets IMPASTO_KERNELS."""

    def choose(mode):
        monkeypatch.setenv("IMPASTO_KERNELS", mode)
        ops.kernel_problem.cache_clear()

    yield choose
    ops.kernel_problem.cache_clear()


@pytest.fixture(params=["require", "off"], ids=["kernels", "references"])
def either_path(request, kernel_mode):
    """Runs a test with the kernels, and again with their references."""
    kernel_mode(request.param)


@cache
def gpu_threads_library(dtype):
    return build.build_for_cuda(dtype, [90], Path(__file__).parent / "ops" / "threads_on_host.cu")


@pytest.fixture
def gpu_threads(monkeypatch):
    """Sends tensors on the CPU down the GPU's path, to the CUDA kernels compiled for the host."""
    if sys.platform != "linux":
        pytest.skip("nvcc needs Linux")
    monkeypatch.setattr(launch, "library_for", lambda device, dtype: gpu_threads_library(dtype))
    monkeypatch.setattr(launch, "on_gpu", lambda x: True)
    yield
    # The test may have changed the launch sizes.
    layer._make_plan.cache_clear()
    fir._plan.cache_clear()


@pytest.fixture
def two_classes():
    """A dataset that needs no text encoder."""
    write_pictures("images", [f"{'ab'[i % 2]}/{i}.png" for i in range(16)])
    return build_dataset()
