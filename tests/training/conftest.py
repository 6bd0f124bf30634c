import pytest
import torch

from impasto_training import ops
from makers import build_dataset, write_pictures


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield torch.empty(0, device=request.param).device


@pytest.fixture
def kernel_mode(monkeypatch):
    def choose(mode):
        monkeypatch.setenv("IMPASTO_KERNELS", mode)
        ops.kernel_problem.cache_clear()

    yield choose
    ops.kernel_problem.cache_clear()


@pytest.fixture(params=["require", "off"], ids=["kernels", "twins"])
def either_path(request, kernel_mode):
    kernel_mode(request.param)


@pytest.fixture
def two_classes():
    """A dataset that needs no text encoder."""
    write_pictures("images", [f"{'ab'[i % 2]}/{i}.png" for i in range(16)])
    return build_dataset()
