"""Parity with the original StyleGAN2-ADA's recorded inputs, weights and outputs."""

import json
import math
from dataclasses import fields
from statistics import NormalDist

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from impasto_dataset.schema import Category, Schema
from impasto_training import augment, ops
from impasto_training.augment import transforms
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.stylegan import StyleGan
from impasto_training.ops import warp
from impasto_training.ops.parity import relative_error
from impasto_training.recipes import losses
from impasto_training.sampling import truncate
from impasto_training.settings import NetworkSettings
from impasto_training.storage.importing import load_original, our_name

TOLERANCES = {
    torch.float32: {"value": 1e-4, "r1": 1e-4, "gradient": 1e-4},
    torch.bfloat16: {"value": 3e-2, "r1": 0.15, "gradient": 0.3},
    torch.float16: {"value": 5e-3, "r1": 0.05, "gradient": 0.15},
}
pytestmark = pytest.mark.usefixtures("either_path")


@pytest.fixture
def config(shared):
    return json.loads((shared / "data/oracle/config.json").read_text())


@pytest.fixture
def oracle(shared, device):
    return load_file(shared / "data/oracle/oracle.safetensors", device=str(device))


@pytest.fixture(params=TOLERANCES, ids=str)
def networks(request, config, oracle, device):
    g, d = config["G"], config["D"]
    settings = NetworkSettings(
        z_dim=g["z_dim"],
        w_dim=g["w_dim"],
        mapping_layers=g["mapping_kwargs"]["num_layers"],
        projection_layers=d["mapping_kwargs"]["num_layers"],
        channel_base=g["synthesis_kwargs"]["channel_base"],
        channel_max=g["synthesis_kwargs"]["channel_max"],
        clamp=g["synthesis_kwargs"]["conv_clamp"],
        deviation_group=d["epilogue_kwargs"]["mbstd_group_size"],
    )
    schema = Schema(fields=[Category(name="c", values=[str(i) for i in range(g["c_dim"] - 1)])])
    size = g["img_resolution"]
    both = torch.nn.ModuleDict({"G": StyleGan(settings, schema, size), "D": Discriminator(settings, schema, size)})
    for name, network in both.items():
        load_original(network, {key[2:]: value for key, value in oracle.items() if key.startswith(f"{name}.")}, size)
    both.G.dtype = both.D.dtype = request.param
    return both.to(device)


def assert_matches(result, reference, tolerance=1e-4):
    assert relative_error(result.detach().float().reshape(reference.shape), reference) <= tolerance


def test_oracle_mapping_and_truncation(networks, oracle, config):
    w = networks.G.map(oracle["in.z"], oracle["in.c"])
    assert w.shape[1] == config["num_ws"]
    assert_matches(w, oracle["out.ws"])
    assert_matches(truncate(w, oracle["G.mapping.w_avg"], **config["truncation"]), oracle["out.ws_trunc"])
    assert_matches(networks.D.mapping(None, oracle["in.c"]), oracle["out.cmap"])


def test_oracle_images_and_logits(networks, oracle):
    tolerance = TOLERANCES[networks.G.dtype]["value"]
    assert_matches(networks.G.synthesize(oracle["out.ws"]), oracle["out.img"], tolerance)
    assert_matches(networks.G.synthesize(oracle["in.ws_mixed"], "none"), oracle["out.img_mixed_nonoise"], tolerance)
    both = networks.D(torch.cat([oracle["out.img"], oracle["in.real"]]), oracle["in.c"].repeat(2, 1), batches=2)
    assert_matches(both.chunk(2)[0], oracle["out.logits_fake"], tolerance)
    assert_matches(both.chunk(2)[1], oracle["out.logits_real"], tolerance)


@pytest.mark.parametrize("name", ["g", "d", "r1", "pl"])
def test_oracle_losses_and_their_gradients(name, networks, oracle, config):
    tolerances = TOLERANCES[networks.G.dtype]
    c, real = oracle["in.c"], oracle["in.real"].requires_grad_()
    w = networks.G.map(oracle["in.z"], c)
    fake = networks.G.synthesize(w)
    if name == "g":
        loss = losses.generator_loss(networks.D(fake, c))
    elif name == "d":
        loss = losses.discriminator_loss(networks.D(fake.detach(), c), networks.D(real, c))
    elif name == "r1":
        loss = losses.r1_penalty(networks.D(real, c), real)
        assert_matches(loss, oracle["out.r1_penalty"], tolerances["r1"])
    else:
        lengths = losses.path_lengths(fake, w, oracle["in.pl_noise"])
        assert_matches(lengths, oracle["out.pl_lengths"], tolerances["value"])
        gradient = losses.input_gradient((fake * oracle["in.pl_noise"]).sum(), w)
        assert_matches(gradient, oracle["out.pl_grads"], tolerances["gradient"])
        loss = (lengths - config["pl_target"]).square()
    assert_matches(loss.mean(), oracle[f"loss.{name}"], tolerances["r1"])
    loss.mean().backward()
    keys = [key for key in oracle if key.startswith(f"grad.{name}.")]
    assert keys
    for key in keys:
        parameter = networks[key.split(".")[2]].get_parameter(our_name(key.split(".", 3)[3], networks.G.resolution))
        if networks.G.dtype != torch.float16 or oracle[key].abs().max() > torch.finfo(torch.float16).tiny:
            assert_matches(parameter.grad, oracle[key], tolerances["gradient"])


def test_oracle_resampling(oracle, config):
    for i, case in enumerate(config["upfirdn2d"]):
        x, taps = oracle["upfirdn2d.x"].clone().requires_grad_(), oracle[f"upfirdn2d.{i}.f"].cpu().numpy()
        taps = np.flip(taps) if case["flip_filter"] else taps
        y = ops.Resample.of(taps, case["padding"], case["up"], case["down"], case["gain"])(x)
        y.backward(oracle[f"upfirdn2d.{i}.dy"])
        assert_matches(y, oracle[f"upfirdn2d.{i}.y"])
        assert_matches(x.grad, oracle[f"upfirdn2d.{i}.dx"])


def test_oracle_bias_and_activation(oracle, config):
    for i, case in enumerate(config["bias_act"]):
        x, b = (oracle[f"bias_act.{name}"].clone().requires_grad_() for name in "xb")
        y = ops.bias_act(x, b, slope=case.get("alpha", 1.0), gain=case["gain"], clamp=case["clamp"])
        y.backward(oracle["bias_act.dy"])
        for name, result in {"y": y, "dx": x.grad, "db": b.grad}.items():
            assert_matches(result, oracle[f"bias_act.{i}.{name}"])


@pytest.mark.parametrize("matrix_size", [0, 1024], ids=["filters", "matrices"])
def test_oracle_augmented_images(matrix_size, oracle, config, monkeypatch):
    monkeypatch.setattr(warp, "MATRIX_SIZE", matrix_size)
    assert_matches(torch.tensor(warp.SYM6), oracle["ada.filter"].cpu())
    for i in range(len(config["ada"])):
        x = oracle["ada.x"].clone().requires_grad_()
        inverse, colour = (oracle[f"ada.{i}.{name}"] for name in ("G_inv", "C"))
        y = augment.recolour(ops.transform(x, inverse), colour[:, :3])
        assert_matches(y, oracle[f"ada.{i}.y"])
    y.backward(oracle["ada.dy"])
    assert_matches(x.grad, oracle[f"ada.{i}.dx"])


def test_oracle_augmentation_matrices(oracle, config):
    """The original's debug mode fixes each amount at a percentile q, with erfinv(2q - 1) for a normal one."""
    count, size, s = len(oracle["ada.x"]), oracle["ada.x"].shape[2], config["ada_settings"]
    for i, case in enumerate(config["ada"]):
        if (q := case["debug_percentile"]) is None:
            continue
        uniform, normal = 2 * q - 1, NormalDist().inv_cdf(q) / math.sqrt(2)
        amounts = {
            "xflip": ("flip", int(2 * q)),
            "rotate90": ("quarter_turns", int(4 * q)),
            "xint": ("whole_shift", uniform * s["xint_max"]),
            "scale": ("scale", normal * s["scale_std"]),
            "rotate": ("first_turn", uniform * math.pi * s["rotate_max"]),
            "aniso": ("stretch", normal * s["aniso_std"]),
            "xfrac": ("shift", normal * s["xfrac_std"]),
            "brightness": ("brightness", normal * s["brightness_std"]),
            "contrast": ("contrast", normal * s["contrast_std"]),
            "lumaflip": ("luma_flip", int(2 * q)),
            "hue": ("hue", uniform * math.pi * s["hue_max"]),
            "saturation": ("saturation", normal * s["saturation_std"]),
        }
        enabled = dict(amounts[name] for name in case["enabled"])
        drawn = transforms.draw(count, torch.zeros([]), [], torch.Generator())
        for field in fields(drawn):
            getattr(drawn, field.name)[:] = enabled.get(field.name, 0)
        assert_matches(transforms.inverse_geometry(drawn, size), oracle[f"ada.{i}.G_inv"].cpu())
        assert_matches(transforms.colour(drawn), oracle[f"ada.{i}.C"][:, :3].cpu())
