import lpips as authors_package
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from impasto_training.pretrained import lpips


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lpips_agrees_with_the_authors_package(monkeypatch):
    reference = authors_package.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    vgg = load_file(hf_hub_download(lpips.VGG16, "model.safetensors"))
    reference.net.load_state_dict({key: vgg[f"features.{key.partition('.')[2]}"] for key in reference.net.state_dict()})
    a, b = torch.rand(2, 3, 3, 32, 32, generator=torch.Generator().manual_seed(0)) * 2 - 1
    for dtype, tolerance in ((torch.float32, 1e-4), (torch.bfloat16, 5e-3)):
        monkeypatch.setattr(lpips, "choose_dtype", lambda *_, dtype=dtype: dtype)
        ours = lpips.Lpips(torch.device("cpu"))
        torch.testing.assert_close(ours.distance(ours(a), ours(b)), reference(a, b).flatten(), atol=tolerance, rtol=0)
