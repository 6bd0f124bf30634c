"""LPIPS, against the authors' own package."""

import lpips as authors_package
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from impasto_training.pretrained import lpips


@pytest.fixture(scope="module")
def reference():
    """The authors' LPIPS. It gets VGG16's weights from the hub, because it would fetch them from another site."""
    with torch.device("meta"):
        network = authors_package.pretrained_networks.vgg16(pretrained=False)
    vgg = load_file(hf_hub_download(f"timm/{lpips.VGG16}", "model.safetensors"))
    # The authors' `slice2.5.weight` is timm's `features.5.weight`.
    network.load_state_dict(
        {key: vgg[f"features.{key.partition('.')[2]}"] for key in network.state_dict()}, assign=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(authors_package.pretrained_networks, "vgg16", lambda **_: network)
        return authors_package.LPIPS(net="vgg", verbose=False)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 5e-3)])
def test_lpips_agrees_with_the_authors_package(dtype, tolerance, reference, monkeypatch):
    a, b = torch.rand(2, 3, 3, 32, 32, generator=torch.Generator().manual_seed(0)) * 2 - 1
    monkeypatch.setattr(lpips, "choose_dtype", lambda *_: dtype)
    ours = lpips.Lpips(torch.device("cpu"))

    distances = ours.distance(ours(a), ours(b))

    torch.testing.assert_close(distances, reference(a, b).flatten(), atol=tolerance, rtol=0)
