"""The module that applies the augmentation and steers its probability."""

import pytest
import torch

from impasto_training.augment import Ada, AdaSettings


def test_augmentation_is_differentiable_twice():
    ada = Ada(AdaSettings(p=1))
    x = torch.randn(1, 3, 6, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)

    def augment_and_square(x):
        return ada(x, torch.Generator().manual_seed(0)).square()

    assert torch.autograd.gradgradcheck(augment_and_square, x, fast_mode=True)


# Four adjustments of 40 pictures each move p by 0.16.
@pytest.mark.parametrize(("sign", "target", "expected_p"), [(1.0, 0.6, 0.66), (0.5, 0.6, 0.34), (1.0, None, 0.5)])
def test_p_moves_towards_the_target_at_the_stated_speed(sign, target, expected_p):
    ada = Ada(AdaSettings(p=0.5, target=target, speed_kimg=1))
    for step in range(19):
        ada.observe(torch.tensor(sign), step, batch=10)
    assert float(ada.p) == pytest.approx(expected_p)
