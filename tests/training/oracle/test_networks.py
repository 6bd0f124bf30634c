"""StyleGAN2's networks and losses against the oracle. Their counterparts are in test_literal_networks.py."""

from typing import NamedTuple

import pytest
import torch

from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan
from impasto_training.recipes import losses
from impasto_training.sampling import truncate
from impasto_training.storage.importing.state_dicts import load_original, our_name


class Tolerances(NamedTuple):
    """The relative errors that a number format may make."""

    value: float
    loss: float
    gradient: float


TOLERANCES = {
    torch.float32: Tolerances(value=1e-4, loss=1e-4, gradient=1e-4),
    torch.bfloat16: Tolerances(value=3e-2, loss=0.15, gradient=0.3),
    torch.float16: Tolerances(value=5e-3, loss=0.05, gradient=0.15),
}


@pytest.fixture(params=TOLERANCES, ids=str)
def networks(request, config, oracle, device):
    """The generator `G` and the discriminator `D`, with the oracle's weights, in each number format."""
    generator, discriminator = config["G"], config["D"]
    settings = NetworkSettings(
        z_dim=generator["z_dim"],
        w_dim=generator["w_dim"],
        mapping_layers=generator["mapping_kwargs"]["num_layers"],
        projection_layers=discriminator["mapping_kwargs"]["num_layers"],
        channel_base=generator["synthesis_kwargs"]["channel_base"],
        channel_max=generator["synthesis_kwargs"]["channel_max"],
        clamp=generator["synthesis_kwargs"]["conv_clamp"],
        deviation_group=discriminator["epilogue_kwargs"]["mbstd_group_size"],
    )
    # The category's unknown value takes the last slot.
    schema = Schema(fields=[Category(name="c", values=[str(value) for value in range(generator["c_dim"] - 1)])])
    size = generator["img_resolution"]
    both = torch.nn.ModuleDict({"G": StyleGan(settings, schema, size), "D": Discriminator(settings, schema, size)})
    for name, network in both.items():
        prefix = f"{name}."
        weights = {key.removeprefix(prefix): value for key, value in oracle.items() if key.startswith(prefix)}
        load_original(network, weights, size)
        network.dtype = request.param
    return both.to(device)


def test_mapping_and_truncation(networks, oracle, config, assert_matches):
    w = networks.G.map(oracle["in.z"], oracle["in.c"])
    assert w.shape[1] == config["num_ws"]
    assert_matches(w, oracle["out.ws"])
    assert_matches(truncate(w, oracle["G.mapping.w_avg"], **config["truncation"]), oracle["out.ws_trunc"])
    assert_matches(networks.D.mapping(None, oracle["in.c"]), oracle["out.cmap"])


def test_images_and_logits(networks, oracle, assert_matches):
    tolerance = TOLERANCES[networks.G.dtype].value
    assert_matches(networks.G.synthesize(oracle["out.ws"]), oracle["out.img"], tolerance)
    assert_matches(networks.G.synthesize(oracle["in.ws_mixed"], "none"), oracle["out.img_mixed_nonoise"], tolerance)

    images = torch.cat([oracle["out.img"], oracle["in.real"]])
    fake_logits, real_logits = networks.D(images, oracle["in.c"].repeat(2, 1), batches=2).chunk(2)
    assert_matches(fake_logits, oracle["out.logits_fake"], tolerance)
    assert_matches(real_logits, oracle["out.logits_real"], tolerance)


@pytest.mark.parametrize("name", ["g", "d", "r1", "pl"])
def test_losses_and_their_gradients(name, networks, oracle, config, assert_matches):
    tolerances = TOLERANCES[networks.G.dtype]
    c = oracle["in.c"]
    real = oracle["in.real"].requires_grad_()
    w = networks.G.map(oracle["in.z"], c)
    fake = networks.G.synthesize(w)
    if name == "g":
        loss = losses.generator_loss(networks.D(fake, c))
    elif name == "d":
        loss = losses.discriminator_loss(networks.D(fake.detach(), c), networks.D(real, c))
    elif name == "r1":
        loss = losses.r1_penalty(networks.D(real, c), real)
        assert_matches(loss, oracle["out.r1_penalty"], tolerances.loss)
    else:
        lengths = losses.path_lengths(fake, w, oracle["in.pl_noise"])
        assert_matches(lengths, oracle["out.pl_lengths"], tolerances.value)
        gradient = losses.input_gradient((fake * oracle["in.pl_noise"]).sum(), w)
        assert_matches(gradient, oracle["out.pl_grads"], tolerances.gradient)
        loss = (lengths - config["pl_target"]).square()
    assert_matches(loss.mean(), oracle[f"loss.{name}"], tolerances.loss)

    loss.mean().backward()
    recorded = {key: value for key, value in oracle.items() if key.startswith(f"grad.{name}.")}
    assert recorded
    for key, expected in recorded.items():
        _, _, network, original_name = key.split(".", 3)
        parameter = networks[network].get_parameter(our_name(original_name, networks.G.resolution))
        underflows = networks.G.dtype == torch.float16 and expected.abs().max() <= torch.finfo(torch.float16).tiny
        if not underflows:
            assert_matches(parameter.grad, expected, tolerances.gradient)
