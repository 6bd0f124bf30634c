"""As much of CUDA graphs as a CPU can test: what a recording forbids, and the fallback when one fails."""

import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from impasto_training.engine import cuda_graphs
from impasto_training.engine.batches import Batch
from impasto_training.generator import Renderer, render
from impasto_training.ops import registered
from impasto_training.recipes import RECIPES
from runs import AIDED, IMPASTO, logged_values, make_loop

# These operators read a value back from the device, or copy a new tensor from the host.
UNRECORDABLE = {"_local_scalar_dense", "nonzero", "lift_fresh", "masked_select", "equal", "is_nonzero"}


class OperatorSpy(TorchDispatchMode):
    """Collects the names of all operators that run."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.names.add(function.overloadpacket.__name__)
        return function(*arguments, **options or {})


@pytest.mark.skipif(sys.platform != "linux", reason="nvcc needs Linux")
@pytest.mark.usefixtures("gpu_threads")
@pytest.mark.parametrize("recipe", RECIPES)
def test_no_loss_reads_a_value_back_or_makes_a_tensor_on_the_host(recipe, two_classes, monkeypatch):
    loop = make_loop(two_classes, recipe=recipe, ada={"p": 0.5}, **AIDED)
    loop.step(0)
    data = loop.batches.at(0)
    batch = Batch(pixels=data.pixels[0], c=data.c[0], fake_c=data.fake_c[0], rng=loop.rng)
    # Under a dispatch mode the kernels would otherwise take the path for tracing.
    monkeypatch.setattr(registered, "is_in_torch_dispatch_mode", lambda: False)
    with OperatorSpy() as spy:
        for phase in loop.recipe.phases():
            networks = torch.nn.ModuleList(map(loop.recipe.get_submodule, phase.networks)).requires_grad_()
            losses, _ = phase.loss(batch)
            torch.autograd.grad(losses, list(networks.parameters()), allow_unused=True)
    assert "convolution_backward" in spy.names
    assert not spy.names & UNRECORDABLE


def test_muon_can_be_recorded_because_it_stays_on_the_device_and_changes_its_state_in_place(two_classes):
    loop = make_loop(two_classes, **IMPASTO)
    loop.step(0)
    addresses = {name: tensor.data_ptr() for name, tensor in loop.recipe.checkpoint_tensors().items()}
    with OperatorSpy() as spy:
        loop.recipe.optimizers["generator"].step()
    assert "baddbmm" in spy.names
    assert not spy.names & UNRECORDABLE
    assert addresses == {name: tensor.data_ptr() for name, tensor in loop.recipe.checkpoint_tensors().items()}


def record_faithfully(recorder, work):
    return work


def fail_to_record(recorder, work):
    raise RuntimeError("operation not permitted when stream is capturing")


def record_with_stale_seed(recorder, work):
    if recorder.rng is None:
        return work
    seed = recorder.rng.initial_seed()

    def replay():
        recorder.rng.manual_seed(seed)
        return work()

    return replay


@pytest.mark.parametrize("settings", [IMPASTO, {"recipe": "iwgan-lc"}], ids=["impasto", "iwgan-lc"])
@pytest.mark.parametrize("record", [record_faithfully, fail_to_record, record_with_stale_seed])
def test_graphs_change_no_result_and_give_way_if_they_fail(record, settings, two_classes, monkeypatch, caplog):
    def train_and_render():
        loop = make_loop(two_classes, micro_batch=2, **settings)
        losses = logged_values(loop, steps=3)
        generator = loop.recipe.average
        renderer = Renderer(generator)
        for w in generator.map(generator.prior.for_seeds(range(3)), torch.eye(3)).split(1):
            assert np.array_equal(renderer(w), render(generator, w))
        return losses, [tensor.tolist() for tensor in generator.state_dict().values()]

    direct = train_and_render()
    monkeypatch.setattr(cuda_graphs, "can_record", lambda device: True)
    monkeypatch.setattr(cuda_graphs.Recorder, "warm_up", lambda recorder, work: work())
    monkeypatch.setattr(cuda_graphs.Recorder, "record", record)
    assert train_and_render() == direct
    assert ("without CUDA graphs" in caplog.text) == (record is not record_faithfully)
