"""params.yaml can choose the device of the stages."""

from pathlib import Path

import pytest
import torch

from impasto.project.params import stage_device
from impasto_core.errors import ImpastoError


def test_params_yaml_chooses_the_device_unless_a_flag_does():
    Path("params.yaml").write_text("device: abacus\n")
    with pytest.raises(ImpastoError, match="'abacus' cannot be used"):
        stage_device()
    assert stage_device("cpu") == torch.device("cpu")


def test_train_runs_on_the_device_of_params_yaml(cli, gallery):
    Path("params.yaml").write_text("device: abacus\n")
    assert "'abacus' cannot be used" in cli("train", "--dataset", gallery.path, status=2)
