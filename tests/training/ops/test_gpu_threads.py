"""The code of the GPU's threads, compiled for the host and run one thread after another."""

import ctypes
from functools import partial

import numpy as np
import pytest
import torch

from impasto_training.ops import parity
from impasto_training.ops.native import launch
from impasto_training.ops.warp import warp_fused, warp_in_steps

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("gpu_threads")


# The fewer threads a launch wants, the longer their walks are.
@pytest.mark.parametrize(
    ("dtype", "wanted_threads"),
    [(torch.float32, 1), (torch.float32, 200), (torch.float32, 2**18), (torch.bfloat16, 200), (torch.float16, 200)],
    ids=str,
)
def test_the_threads_agree_with_the_references(dtype, wanted_threads, monkeypatch):
    monkeypatch.setattr(launch, "GPU_WANTED_THREADS", wanted_threads)
    assert max(parity.check(CPU, dtype).values()) < parity.TOLERANCES[dtype]


@pytest.mark.parametrize("size", [7, 16, 21])
def test_the_threads_warp_as_the_reference_does_at_any_zoom(size):
    rng = torch.Generator().manual_seed(size)
    count = 24
    distortion = torch.linspace(0, 1, count)[:, None, None]
    zoom = torch.tensor([0.3, 1, 4]).repeat(count // 3)[:, None, None]
    inverse = torch.eye(3).repeat(count, 1, 1)
    inverse[:, :2] += distortion * torch.randn(count, 2, 3, generator=rng)
    inverse[:, :2, :2] *= zoom
    inverse[:, :2, 2] *= size
    tensors = {"images": torch.randn(count, 3, size, size, generator=rng)}

    found = parity.derivatives(partial(warp_fused, inverse=inverse), tensors)
    expected = parity.derivatives(partial(warp_in_steps, inverse=inverse), tensors)

    assert max(map(parity.relative_error, found, expected)) < 1e-4


@pytest.mark.parametrize(
    ("sample", "pixel", "channel"), [(0, 0, 0), (4, 12345, 64), (9, 7, 128), (127, 2**20 - 1, 448)]
)
def test_a_thread_finds_its_place_in_a_tensor_past_32_bits(sample, pixel, channel):
    batch, side, channels = 128, 1024, 512
    teams = side // 32
    channel_groups = channels // 64
    block = sample * teams * channel_groups + channel // 64
    locate = ctypes.CDLL(str(launch.library_for(CPU, torch.float32).path)).locate
    locate.restype = ctypes.c_int64

    offset = locate(ctypes.c_int64(batch), side, channels, block, pixel)

    assert offset == np.ravel_multi_index((sample, pixel, channel), (batch, side * side, channels))
