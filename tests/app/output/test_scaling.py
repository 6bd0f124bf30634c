"""Scaling pictures with `--size` and `--upscaler`."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from spandrel.architectures.Compact import Compact

from comparisons import largest_difference
from impasto.output.upscaling import load_upscaler
from makers import noise


@pytest.fixture
def network():
    """A small super-resolution network with random weights, which is saved as x2.safetensors."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Compact(num_feat=8, num_conv=3, upscale=2).eval()
    safetensors.torch.save_file(network.state_dict(), "x2.safetensors")
    return network


def enlarge_whole(network, picture):
    image = torch.tensor(np.asarray(picture)).permute(2, 0, 1) / 255
    with torch.no_grad():
        enlarged = network(image[None])[0].clamp(0, 1)
    return (enlarged * 255).round().permute(1, 2, 0).numpy()


def test_tiles_give_what_the_network_gives_for_the_whole_picture(network):
    picture = Image.fromarray(noise(0, size=400)[:200])

    tiled = load_upscaler(Path("x2.safetensors")).enlarge(picture, torch.device("cpu"))

    assert largest_difference(tiled, enlarge_whole(network, picture)) <= 1


def test_an_upscaled_picture_is_the_networks_and_needs_it_to_be_made_again(network, cli, model, model_folder):
    cli("generate", model_folder, "--seeds", 0, "--upscaler", "x2.safetensors", "--out", "out")
    again = ["regenerate", model_folder, "out/seed0000.png", "--out", "again.png"]

    assert largest_difference(Image.open("out/seed0000.png"), enlarge_whole(network, model.generate(0)[0])) <= 1
    assert "enlarged by x2.safetensors" in cli(*again, status=2)
    cli(*again, "--upscaler", "x2.safetensors")
    assert Path("again.png").read_bytes() == Path("out/seed0000.png").read_bytes()


@pytest.mark.parametrize(("size", "side"), [("100", 100), ("300 x 50", 50), ("16px", 16)])
def test_a_scaled_picture_is_made_again_at_its_size(size, side, cli, model, model_folder):
    expected = model.generate(0)[0].resize((side, side), Image.Resampling.LANCZOS)

    cli("generate", model_folder, "--seeds", 0, "--size", size, "--out", "out")
    cli("regenerate", model_folder, "out/seed0000.png", "--out", "again.png")

    assert largest_difference(Image.open("again.png"), expected) <= 1


def test_size_scales_sheets_and_videos_too(cli, model_folder):
    cli("grid", model_folder, "0-1", "--size", 200, "--out", "small.png")
    cli("grid", model_folder, "0-1", "--size", 300, "--out", "large.png")
    cli("grid", model_folder, "0-1", "2-3", "--size", 51, "--out", "two.gif")

    assert Image.open("large.png").width - Image.open("small.png").width == 2 * 100
    assert Image.open("two.gif").size == (100, 50)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--size big", "no size"),
        ("--size 0", "whole pixels"),
        ("--size 100000", "16,384"),
        ("--upscaler gone.safetensors", "no file"),
        ("--upscaler pickle.pth", "can run code"),
        ("--upscaler other.safetensors", "no upscaler that spandrel knows"),
    ],
)
def test_a_mistaken_scaling_gets_a_message_and_no_files(arguments, message, cli, model_folder):
    torch.save({"weight": torch.zeros(3)}, "pickle.pth")
    safetensors.torch.save_file({"weight": torch.zeros(3)}, "other.safetensors")

    assert message in cli("generate", model_folder, "--out", "out", *arguments.split(), status=2)
    assert not Path("out").exists()
