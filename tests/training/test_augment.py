from dataclasses import asdict

import numpy as np
import pytest
import torch

from impasto_training import augment, ops
from impasto_training.augment import transforms
from impasto_training.settings import AdaSettings

GROUPS = ("blit", "geometry", "colour")


def draw(count, p):
    return transforms.draw(count, torch.tensor(p), GROUPS, torch.Generator().manual_seed(0))


def pictures(count, size=16, dtype=torch.float32):
    return torch.randn(count, 3, size, size, generator=torch.Generator().manual_seed(0), dtype=dtype)


def test_transforms_follow_the_papers_distributions():
    drawn = {name: each.numpy() for name, each in asdict(draw(100_000, 0.5)).items()}
    assert ((drawn["shift"][0] == 0) == (drawn["shift"][1] == 0)).all()
    turned = (drawn["first_turn"] != 0) | (drawn["second_turn"] != 0)
    assert turned.mean() == pytest.approx(0.5, abs=0.01)
    shares = {name: (drawn[name] != 0).mean() for name in ("flip", "quarter_turns", "luma_flip", "shift", "hue")}
    assert shares == pytest.approx(
        {"flip": 0.25, "quarter_turns": 0.375, "luma_flip": 0.25, "shift": 0.5, "hue": 0.5}, abs=0.01
    )
    spreads = {
        "scale": 0.2,
        "stretch": 0.2,
        "shift": 0.125,
        "brightness": 0.2,
        "contrast": 0.5,
        "saturation": 1,
    }
    spreads |= {"whole_shift": 0.125 / 3**0.5, "hue": np.pi / 3**0.5}
    assert {name: drawn[name][drawn[name] != 0].std() for name in spreads} == pytest.approx(spreads, rel=0.02)


def test_whole_pixel_shifts_are_exact(either_path):
    x = pictures(3)
    inverse = torch.tensor([[[1, 0, right], [0, 1, down], [0, 0, 1.0]] for right, down in ((1e-9, 0), (0, -1), (2, 0))])
    expected = torch.stack([x[0], x[1][:, [1, *range(15)]], x[2][..., [*range(2, 16), 14, 13]]])
    torch.testing.assert_close(ops.transform(x, inverse), expected, atol=1e-4, rtol=0)


def test_a_picture_is_augmented_alike_whatever_its_batch(either_path):
    x = pictures(12, 32)
    inverse = transforms.inverse_geometry(draw(12, 0.6), 32)
    alone = torch.cat([ops.transform(x[i : i + 1], inverse[i : i + 1]) for i in range(12)])
    torch.testing.assert_close(ops.transform(x, inverse), alone, atol=2e-4, rtol=0)


def test_augmentation_is_differentiable_twice():
    ada, x = augment.Ada(AdaSettings(p=1)), pictures(1, 6, torch.float64).requires_grad_()
    assert torch.autograd.gradgradcheck(lambda x: ada(x, torch.Generator().manual_seed(0)).square(), x, fast_mode=True)


@pytest.mark.parametrize(("sign", "target", "p"), [(1.0, 0.6, 0.66), (0.5, 0.6, 0.34), (1.0, None, 0.5)])
def test_p_moves_towards_the_target_at_the_stated_speed(sign, target, p):
    ada = augment.Ada(AdaSettings(p=0.5, target=target, speed_kimg=1))
    for step in range(19):
        ada.observe(torch.tensor(sign), step, batch=10)
    assert float(ada.p) == pytest.approx(p)
