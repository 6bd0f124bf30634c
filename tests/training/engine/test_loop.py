"""The loop, on a recipe whose steps can be followed by hand and on the real ones."""

import pytest
import torch
from torch import nn

from impasto_dataset.schema import Schema
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop, micro_batch
from impasto_training.engine.recipe import Phase, Recipe
from impasto_training.settings import TrainSettings
from runs import CPU, logged_values, make_loop


class RowMomentum(torch.optim.Optimizer):
    """An optimiser whose state has another shape than its parameter."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    @torch.no_grad()
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            momentum = self.state[parameter].setdefault("momentum", torch.zeros(len(parameter), 1))
            momentum.lerp_(parameter.grad.mean(dim=1, keepdim=True), 0.5)
            parameter -= 0.1 * momentum


class MeanColour(Recipe):
    """Fits a linear layer to the pictures' mean colours."""

    def __init__(self):
        super().__init__(torch.float32)
        self.layer = nn.Linear(2, 3, bias=False)
        nn.init.zeros_(self.layer.weight)

    def phases(self):
        return [Phase("layer", self.loss)]

    def make_optimizer(self, network):
        return RowMomentum(self.layer.parameters())

    def loss(self, batch):
        colours = batch.real().mean(dim=(2, 3))
        loss = (self.layer(torch.ones(2)) - colours).square().mean()
        return loss, {"loss": loss}


def fit(recipe, dataset, steps, **settings):
    loop = Loop(recipe, Batches(dataset, Schema(), TrainSettings(batch=6, **settings), CPU))
    for step in steps:
        loop.step(step)
    return recipe


def test_micro_batches_add_up_to_the_batch(gallery):
    whole = fit(MeanColour(), gallery, range(3))
    in_parts = fit(MeanColour(), gallery, range(3), micro_batch=2)
    assert whole.layer.weight.any()
    torch.testing.assert_close(in_parts.layer.weight, whole.layer.weight)


def test_a_custom_optimiser_resumes_with_its_own_state(gallery):
    resumed = MeanColour()
    resumed.load_checkpoint_tensors(fit(MeanColour(), gallery, range(2)).checkpoint_tensors())
    fit(resumed, gallery, range(2, 4))
    assert torch.equal(resumed.layer.weight, fit(MeanColour(), gallery, range(4)).layer.weight)


@pytest.mark.parametrize(("batch", "processes", "limit", "expected"), [(32, 1, None, 32), (32, 2, 5, 4), (7, 1, 6, 1)])
def test_a_micro_batch_divides_the_share_of_a_process(batch, processes, limit, expected):
    assert micro_batch(batch, processes, limit) == expected


@pytest.mark.parametrize("recipe", ["impasto", "stylegan2-ada", "iwgan-lc"])
def test_a_run_repeats_exactly(recipe, two_classes, device, kernel_mode):
    # In so wide a network, several blocks of a GPU's threads share a pixel.
    wide = {"channel_base": 1024, "channel_max": 256}

    def final_weights():
        loop = make_loop(
            two_classes, device, recipe=recipe, network=wide, precision="bfloat16", ada={"p": 0.5}, micro_batch=2
        )
        for step in range(3):
            loop.step(step)
        return torch.cat([parameter.flatten() for parameter in loop.recipe.parameters()])

    kernel_mode("require")
    assert torch.equal(final_weights(), final_weights())


@pytest.mark.parametrize("recipe", ["impasto", "stylegan2-ada", "dcgan-lc", "iwgan-lc", "iwgan-ac"])
def test_losses_with_the_kernels_follow_those_with_the_reference(recipe, two_classes, device, kernel_mode):
    def losses(mode):
        kernel_mode(mode)
        ada = {"p": 0.5, "speed_kimg": 1}
        loop = make_loop(two_classes, device, recipe=recipe, learning_rate=1e-4, ada=ada, mirror=True, micro_batch=2)
        return logged_values(loop, steps=5)

    assert losses("require") == pytest.approx(losses("off"), rel=0.02, abs=2e-3)
