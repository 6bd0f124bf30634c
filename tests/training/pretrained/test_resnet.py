"""The frozen ResNets, and what happens when their weights cannot be had."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save
from torchvision.transforms.functional import normalize

from impasto_core.errors import ImpastoError
from impasto_training.pretrained.imagenet import IMAGENET_MEAN, IMAGENET_STD
from impasto_training.pretrained.resnet import ResNet

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_the_resnets_compute_what_torchvisions_do(name):
    weights = hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")
    reference = torchvision.models.get_model(name).eval()
    reference.load_state_dict(load_file(weights))
    reference.fc = torch.nn.Identity()
    images = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    expected = reference(normalize(images, IMAGENET_MEAN, IMAGENET_STD))

    *_, last_stage = ResNet(name, weights, 4, CPU, torch.float32)(2 * images - 1, 64)

    torch.testing.assert_close(last_stage.mean(dim=(2, 3)), expected.detach(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "contents", [None, b"", b"<html>", save({"other": torch.ones(1)})], ids=["absent", "empty", "html", "other network"]
)
def test_unusable_weights_are_an_error_that_names_the_file_and_the_setting(contents):
    if contents is not None:
        Path("mine.safetensors").write_bytes(contents)

    with pytest.raises(ImpastoError, match=r"'mine\.safetensors' could not be loaded: .+ set `weights`"):
        ResNet("resnet18", "mine.safetensors", 3, CPU, torch.float32)


def test_timm_is_imported_only_when_a_network_is_built():
    program = "import sys, impasto_training.pretrained.lpips, impasto_training.train; sys.exit('timm' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
