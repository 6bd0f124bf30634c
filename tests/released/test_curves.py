"""Every released recipe still trains as it did in version 0.1.0.

The runs are seeded and in float32. They go through the command line, so these tests outlive any change inside.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import impasto

RECORDED = json.loads(Path(__file__).with_name("curves.json").read_text())

# The relative tolerance after 1, 2 and 5 steps. Processors round differently, and each step of Adam magnifies that:
# changing the initial weights in their last bit moves the three rows by up to 0.01%, 0.02% and 0.3%.
LOSS_TOLERANCES = (0.002, 0.005, 0.03)
COLOUR_TOLERANCE = 2


def layout(path):
    """Return a hash of the names and shapes of a file's tensors."""
    with safe_open(path, "np") as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    return hashlib.sha256(json.dumps(shapes, sort_keys=True).encode()).hexdigest()[:16]


@pytest.mark.usefixtures("released_project")
@pytest.mark.parametrize("name", RECORDED)
def test_a_recipe_follows_its_recorded_curve(name, cli):
    recorded = RECORDED[name]
    Path("params.yaml").write_text(json.dumps({"train": recorded["settings"], "models": {name: {}}}))

    # Each command ends with a row of curves.csv, and the next one resumes the run.
    for expected, tolerance in zip(recorded["rows"], LOSS_TOLERANCES, strict=True):
        cli("train", "--name", name, "--kimg", expected["kimg"], "--device", "cpu")
        row = pd.read_csv(f"reports/{name}/training/curves.csv").iloc[-1]
        assert row[list(expected)].to_dict() == pytest.approx(expected, rel=tolerance, abs=tolerance / 10)

    # At the folder preset's high learning rate, rounding alone changes the pictures visibly.
    if name != "stylegan2-ada-folder-preset":
        pictures = np.stack(impasto.load(f"models/{name}", "cpu").generate(range(2), psi=1))
        np.testing.assert_allclose(pictures.mean(axis=(1, 2)), recorded["mean_colours"], atol=COLOUR_TOLERANCE)

    # Stored models and checkpoints name their tensors, so renaming one needs a migration.
    for network, expected_layout in recorded["layouts"].items():
        assert layout(f"models/{name}/{network}.safetensors") == expected_layout, network
