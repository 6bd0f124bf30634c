"""The `projected_w.npz` of NVIDIA's projector opens as latents."""

from pathlib import Path

import numpy as np
import pytest

from impasto.boards import open_pictures


def test_a_projection_draws_its_w_and_can_be_edited_further(model, cli):
    originals = model.latents([4, 5], {"style": "Red"})
    np.savez("projected_w.npz", w=np.stack([latent.w.cpu().numpy() for latent in originals]))

    cli("grid", model.path, "projected_w.npz", "--out", "grid.png")
    cli("interpolate", model.path, "projected_w.npz", "--steps", 3, "--out", "between.png")

    expected = np.stack(list(model.pictures(originals)))
    np.testing.assert_array_equal(np.stack(list(model.pictures(open_pictures(model, "grid.png")))), expected)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"w": np.zeros((1, 18, 512))}, "has the shape [1, 18, 512]"),
        ({"w": np.full((1, 8, 16), np.nan)}, "finite"),
        ({"z": np.zeros(8)}, "called w"),
        ({"w": np.array([{}], object)}, "called w"),
        (None, "called w"),
    ],
    ids=["another model's", "not finite", "another array", "objects", "no archive"],
)
def test_any_other_file_gets_the_reason(arrays, message, model, cli):
    if arrays is None:
        Path("w.npz").write_text("<html>")
    else:
        np.savez("w.npz", **arrays)

    assert message in cli("grid", model.path, "w.npz", "--out", "grid.png", status=2)
