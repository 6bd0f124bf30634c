"""Choosing the device and the number format, with stand-ins for GPUs."""

import pytest
import torch

from impasto_core.errors import ImpastoError
from impasto_training import hardware

GPU = torch.device("cuda", 0)


@pytest.fixture
def stand_in_gpu(monkeypatch):
    """Returns a function that makes PyTorch report a GPU, whose first kernel raises `launch_error`."""

    def install(capability, launch_error=None):
        def ones(*size, device):
            if launch_error:
                raise RuntimeError(launch_error)

        monkeypatch.setattr(hardware, "_parse_device", lambda name: GPU if name == "cuda" else torch.device(name))
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Stand-in GPU")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80"])

    return install


def test_a_gpu_that_works_is_chosen(stand_in_gpu):
    stand_in_gpu((8, 0))
    assert hardware.choose_device() == GPU


def test_a_gpu_that_pytorch_has_no_code_for_gives_way_to_the_cpu(stand_in_gpu, caplog):
    stand_in_gpu((6, 1), "CUDA error: no kernel image is available for execution on the device")

    assert hardware.choose_device() == torch.device("cpu")
    assert "no code for the Stand-in GPU, which is sm_61. It was built for sm_75, sm_80" in caplog.text
    with pytest.raises(ImpastoError, match="sm_61"):
        hardware.choose_device("cuda")


def test_any_other_failure_of_a_gpu_does_not_silently_move_the_work_to_the_cpu(stand_in_gpu):
    stand_in_gpu((8, 0), "CUDA error: out of memory")
    with pytest.raises(ImpastoError, match="out of memory"):
        hardware.choose_device()


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float32), ((8, 0), torch.bfloat16)], ids=str)
def test_a_gpu_gets_bfloat16_only_if_it_computes_in_it(capability, dtype, stand_in_gpu):
    stand_in_gpu(capability)
    assert hardware.choose_dtype("auto", GPU) == dtype


def test_an_unknown_precision_is_refused_with_a_suggestion():
    with pytest.raises(ImpastoError, match="bfloat16"):
        hardware.choose_dtype("bfloat", GPU)
