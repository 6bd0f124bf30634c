"""As much of the GPU's path as a CPU can run: the threads' code, what a recording forbids, and its fallback."""

import ctypes
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from impasto_training.engine import cuda_graphs
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.generator import Renderer, render
from impasto_training.ops import build, kernels, launch, parity
from impasto_training.ops.warp import at_once, in_steps
from impasto_training.recipes import make_gan
from makers import STEERING, TINY_LOGO, tiny_settings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="nvcc needs Linux")
CPU = torch.device("cpu")


@cache
def library(dtype):
    return build.build_for_cuda(dtype, [90], Path(__file__).with_name("threads_on_host.cu"))


@pytest.fixture
def gpu_threads(monkeypatch):
    monkeypatch.setattr(launch, "library_path", lambda device, dtype: library(dtype))
    monkeypatch.setattr(launch, "on_gpu", lambda x: True)


@pytest.mark.parametrize(
    ("dtype", "threads"),
    [(torch.float32, 1), (torch.float32, 200), (torch.float32, 2**18), (torch.bfloat16, 200), (torch.float16, 200)],
    ids=str,
)
def test_the_threads_agree_with_the_twins(dtype, threads, gpu_threads, monkeypatch):
    monkeypatch.setattr(launch, "GPU_THREADS", threads)
    assert max(parity.check(CPU, dtype).values()) < parity.TOLERANCES[dtype]


@pytest.mark.parametrize("size", [7, 16, 21])
def test_the_threads_warp_as_the_twin_does_at_any_zoom(size, gpu_threads):
    rng = torch.Generator().manual_seed(size)
    inverse = torch.eye(3).repeat(24, 1, 1)
    inverse[:, :2] += torch.randn(24, 2, 3, generator=rng) * torch.linspace(0, 1, 24)[:, None, None]
    inverse[:, :2, :2] *= torch.tensor([0.3, 1, 4]).repeat(8)[:, None, None]
    inverse[:, :2, 2] *= size
    pictures = torch.randn(24, 3, size, size, generator=rng)
    found, expected = (parity.derivatives(partial(run, inverse=inverse), (pictures,)) for run in (at_once, in_steps))
    assert max(map(parity.relative_error, found, expected)) < 1e-4


@pytest.mark.parametrize("place", [(0, 0, 0), (4, 12345, 64), (9, 7, 128), (127, 2**20 - 1, 448)])
def test_a_thread_finds_its_place_in_a_tensor_past_32_bits(place):
    locate, (n, pixel, channel) = ctypes.CDLL(str(library(torch.float32))).locate, place
    locate.restype = ctypes.c_int64
    block = n * 32 * 8 + channel // 64
    assert locate(ctypes.c_int64(128), 1024, 512, block, pixel) == np.ravel_multi_index(place, (128, 2**20, 512))


def make_loop(dataset, device=CPU, dtype=torch.float32, **settings):
    settings = tiny_settings(logo=TINY_LOGO, ada={"p": 0.5}, micro_batch=2, **settings)
    gan = make_gan(settings, dataset.schema, 32, device, dtype)
    return Loop(gan.recipe(), Batches(dataset, dataset.schema, settings, device))


@pytest.mark.parametrize("recipe", ["stylegan2-ada", "iwgan-lc"])
def test_a_run_repeats_exactly(recipe, two_classes, device, kernel_mode):
    wide = {"channel_base": 1024, "channel_max": 256}  # Several blocks of threads then share a pixel.

    def outcome():
        loop = make_loop(two_classes, device, torch.bfloat16, recipe=recipe, network=wide)
        for step in range(3):
            loop.step(step)
        return torch.cat([each.flatten() for each in loop.recipe.state.parameters()])

    kernel_mode("require")
    assert torch.equal(outcome(), outcome())


@pytest.mark.parametrize("recipe", ["stylegan2-ada", "dcgan-lc", "iwgan-lc", "iwgan-ac"])
def test_no_loss_reads_a_value_back_or_makes_a_tensor_on_the_host(recipe, two_classes, gpu_threads, monkeypatch):
    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            seen.add(function.overloadpacket.__name__)
            return function(*arguments, **options or {})

    loop, seen = make_loop(two_classes, recipe=recipe, feature_critic={"weight": 1}, **STEERING), set()
    loop.step(0)
    drawn = loop.batches.at(0)
    monkeypatch.setattr(kernels, "is_in_torch_dispatch_mode", lambda: False)
    with Spy():
        for gradient in loop._gradients:
            gradient(drawn.pixels[0], drawn.c[0], drawn.fake_c[0])
    assert "convolution_backward" in seen
    assert not seen & {"_local_scalar_dense", "nonzero", "lift_fresh", "masked_select", "equal", "is_nonzero"}


@pytest.mark.parametrize("fault", [None, "cannot record", "stale seed"])
def test_recordings_change_no_result_and_give_way_if_they_fail(fault, two_classes, monkeypatch, caplog):
    def record(recorder, work):
        if fault == "cannot record":
            raise RuntimeError("operation not permitted when stream is capturing")
        seed = recorder.rng and recorder.rng.initial_seed()
        return (lambda: (recorder.rng.manual_seed(seed), work())[1]) if fault and seed else work

    def outcome():
        loop = make_loop(two_classes, recipe="iwgan-lc")
        numbers = [float(value) for step in range(3) for value in loop.step(step).values()]
        generator = loop.recipe.state.average
        w, draw = generator.map(generator.prior.for_seeds(range(3)), torch.eye(3)), Renderer(generator)
        assert all(np.array_equal(draw(one[None]), render(generator, one[None])) for one in w)
        return numbers, generator.norm.running_mean.tolist()

    direct = outcome()
    monkeypatch.setattr(cuda_graphs, "can_record", lambda device: True)
    monkeypatch.setattr(cuda_graphs.Recorder, "rehearse", lambda recorder, work: work())
    monkeypatch.setattr(cuda_graphs.Recorder, "record", record)
    assert outcome() == direct
    assert ("without CUDA graphs" in caplog.text) == bool(fault)
