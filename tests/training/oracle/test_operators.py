"""The operators and the augmentation against the oracle.

Their counterparts on self-made inputs are in ops/test_kernels.py and augment/test_transforms.py.
"""

import math
from statistics import NormalDist

import numpy as np
import pytest
import torch

from impasto_training import ops
from impasto_training.augment import transforms
from impasto_training.ops import warp


def test_resampling(oracle, config, assert_matches):
    for number, case in enumerate(config["upfirdn2d"]):
        x = oracle["upfirdn2d.x"].clone().requires_grad_()
        taps = oracle[f"upfirdn2d.{number}.f"].cpu().numpy()
        if case["flip_filter"]:
            taps = np.flip(taps)

        y = ops.Resample.of(taps, case["padding"], case["up"], case["down"], case["gain"])(x)
        y.backward(oracle[f"upfirdn2d.{number}.dy"])

        assert_matches(y, oracle[f"upfirdn2d.{number}.y"])
        assert_matches(x.grad, oracle[f"upfirdn2d.{number}.dx"])


def test_bias_and_activation(oracle, config, assert_matches):
    for number, case in enumerate(config["bias_act"]):
        x = oracle["bias_act.x"].clone().requires_grad_()
        bias = oracle["bias_act.b"].clone().requires_grad_()

        y = ops.bias_act(x, bias, slope=case.get("alpha", 1.0), gain=case["gain"], clamp=case["clamp"])
        y.backward(oracle["bias_act.dy"])

        assert_matches(y, oracle[f"bias_act.{number}.y"])
        assert_matches(x.grad, oracle[f"bias_act.{number}.dx"])
        assert_matches(bias.grad, oracle[f"bias_act.{number}.db"])


@pytest.mark.parametrize("largest_for_matrices", [0, 1024], ids=["filters", "matrices"])
def test_augmented_images(largest_for_matrices, oracle, config, assert_matches, monkeypatch):
    monkeypatch.setattr(warp, "LARGEST_SIZE_FOR_MATRICES", largest_for_matrices)
    assert_matches(torch.tensor(warp.SYM6), oracle["ada.filter"])
    for number in range(len(config["ada"])):
        x = oracle["ada.x"].clone().requires_grad_()
        moved = ops.transform(x, oracle[f"ada.{number}.G_inv"])
        y = transforms.recolour(moved, oracle[f"ada.{number}.C"][:, :3])
        assert_matches(y, oracle[f"ada.{number}.y"])

    # Only the last case has a recorded gradient.
    y.backward(oracle["ada.dy"])
    assert_matches(x.grad, oracle[f"ada.{number}.dx"])


def amounts_at(percentile, strengths):
    """Return our amounts for each of the original's transforms, as its debug mode fixes them at a percentile."""
    uniform = 2 * percentile - 1
    normal = NormalDist().inv_cdf(percentile) / math.sqrt(2)  # The original takes erfinv(2 * percentile - 1).
    whole_shift = uniform * strengths["xint_max"]
    shift = normal * strengths["xfrac_std"]
    return {
        "xflip": {"flip": int(2 * percentile)},
        "rotate90": {"quarter_turns": int(4 * percentile)},
        "xint": {"whole_shift_x": whole_shift, "whole_shift_y": whole_shift},
        "scale": {"scale": normal * strengths["scale_std"]},
        "rotate": {"first_rotation": uniform * math.pi * strengths["rotate_max"]},
        "aniso": {"stretch": normal * strengths["aniso_std"]},
        "xfrac": {"shift_x": shift, "shift_y": shift},
        "brightness": {"brightness": normal * strengths["brightness_std"]},
        "contrast": {"contrast": normal * strengths["contrast_std"]},
        "lumaflip": {"luma_flip": int(2 * percentile)},
        "hue": {"hue": uniform * math.pi * strengths["hue_max"]},
        "saturation": {"saturation": normal * strengths["saturation_std"]},
    }


def test_augmentation_matrices(oracle, config, assert_matches):
    count, _, size, _ = oracle["ada.x"].shape
    for number, case in enumerate(config["ada"]):
        if case["debug_percentile"] is None:
            continue
        by_transform = amounts_at(case["debug_percentile"], config["ada_settings"])
        amounts = dict.fromkeys(transforms.AMOUNTS, 0.0)
        for transform in case["enabled"]:
            amounts |= by_transform[transform]
        drawn = transforms.Transforms(**{name: torch.full([count], float(amount)) for name, amount in amounts.items()})

        assert_matches(transforms.inverse_geometry(drawn, size), oracle[f"ada.{number}.G_inv"])
        assert_matches(transforms.colour(drawn), oracle[f"ada.{number}.C"][:, :3])
