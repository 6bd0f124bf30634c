"""The shifts that are always on, against padding and cropping."""

import itertools

import torch
import torch.nn.functional as F

from impasto_training.augment.jitter import jitter


def test_each_picture_is_a_crop_of_its_reflection_and_every_shift_occurs():
    rng = torch.Generator().manual_seed(0)
    images = torch.randn(300, 3, 8, 8, generator=rng)
    padded = F.pad(images, [2] * 4, mode="reflect")

    shifted = jitter(images, most_pixels=2, rng=rng)

    matches = []
    for top, left in itertools.product(range(5), repeat=2):
        crops = padded[:, :, top : top + 8, left : left + 8]
        matches.append((crops == shifted).flatten(1).all(dim=1))
    matches_by_shift = torch.stack(matches)
    assert (matches_by_shift.sum(dim=0) == 1).all()
    assert matches_by_shift.any(dim=1).all()


def test_it_has_the_second_derivatives_that_r1_needs():
    images = torch.randn(2, 3, 4, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: jitter(x, 1, torch.Generator().manual_seed(0)).square(), [images])
