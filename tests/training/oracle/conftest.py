"""The oracle: inputs, weights and outputs that were recorded from the original StyleGAN2-ADA.

These tests are skipped without the reference data. Each names its counterpart, which runs on self-made inputs.
"""

import json

import pytest
from safetensors.torch import load_file

from impasto_training.ops.parity import relative_error


@pytest.fixture
def config(shared):
    return json.loads((shared / "data/oracle/config.json").read_text())


@pytest.fixture
def oracle(shared, device, either_path):
    return load_file(shared / "data/oracle/oracle.safetensors", device=str(device))


@pytest.fixture
def assert_matches():
    """Returns a function that compares one of our results with a recorded one, whatever their shapes."""

    def compare(result, recorded, tolerance=1e-4):
        result = result.detach().to(recorded.device, recorded.dtype).reshape(recorded.shape)
        assert relative_error(result, recorded) <= tolerance

    return compare
