"""ADA's transforms, against the paper's appendix B written out step by step."""

import math
from dataclasses import asdict, fields

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import torch
from scipy.spatial.transform import Rotation

from impasto_training import ops
from impasto_training.augment import transforms
from impasto_training.ops import warp


def draw(count, p, groups=("blit", "geometry", "colour")):
    return transforms.draw(count, torch.tensor(p), groups, torch.Generator().manual_seed(0))


def pictures(count, size=16):
    return torch.randn(count, 3, size, size, generator=torch.Generator().manual_seed(0))


def amounts_of(drawn, picture):
    return {name: float(amounts[picture]) for name, amounts in asdict(drawn).items()}


def test_transforms_follow_the_papers_distributions():
    drawn = {name: amounts.numpy() for name, amounts in asdict(draw(100_000, p=0.5)).items()}
    applied = {name: amounts != 0 for name, amounts in drawn.items()}

    assert (applied["shift_x"] == applied["shift_y"]).all()
    assert (applied["whole_shift_x"] == applied["whole_shift_y"]).all()
    assert (applied["first_rotation"] | applied["second_rotation"]).mean() == pytest.approx(0.5, abs=0.01)
    # A flip that applies is still no flip half the time, and likewise a quarter of the turns.
    shares = {"flip": 0.25, "quarter_turns": 0.375, "luma_flip": 0.25, "shift_x": 0.5, "hue": 0.5}
    assert {name: applied[name].mean() for name in shares} == pytest.approx(shares, abs=0.01)
    deviations = {
        "whole_shift_x": 0.125 / math.sqrt(3),
        "scale": 0.2,
        "stretch": 0.2,
        "shift_y": 0.125,
        "brightness": 0.2,
        "contrast": 0.5,
        "hue": math.pi / math.sqrt(3),
        "saturation": 1,
    }
    assert {name: drawn[name][applied[name]].std() for name in deviations} == pytest.approx(deviations, rel=0.02)


def test_only_the_chosen_groups_are_drawn():
    drawn = draw(100, p=1.0, groups=["colour"])
    used = {field.name for field in fields(drawn) if getattr(drawn, field.name).any()}
    assert used == {"brightness", "contrast", "luma_flip", "hue", "saturation"}


def scaling(x, y):
    return np.diag([x, y, 1.0])


def rotation(angle):
    return Rotation.from_euler("z", angle).as_matrix()


def translation(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def test_the_geometry_is_the_inverse_of_the_papers_steps_in_order():
    size = 32
    drawn = draw(20, p=0.8)
    for picture, inverse in enumerate(transforms.inverse_geometry(drawn, size)):
        amount = amounts_of(drawn, picture)
        steps = [
            scaling(1 - 2 * amount["flip"], 1),
            rotation(-math.pi / 2 * amount["quarter_turns"]),
            translation(round(amount["whole_shift_x"] * size), round(amount["whole_shift_y"] * size)),
            scaling(2 ** amount["scale"], 2 ** amount["scale"]),
            rotation(-amount["first_rotation"]),
            scaling(2 ** amount["stretch"], 2 ** -amount["stretch"]),
            rotation(-amount["second_rotation"]),
            translation(amount["shift_x"] * size, amount["shift_y"] * size),
        ]
        forward = np.linalg.multi_dot(steps[::-1])
        np.testing.assert_allclose(inverse.numpy() @ forward, np.eye(3), atol=1e-4)


def test_the_colours_change_by_the_papers_steps_in_order():
    drawn = draw(20, p=0.8)
    before = pictures(20, size=6)
    after = transforms.recolour(before, transforms.colour(drawn))
    luma_axis = np.ones(3) / math.sqrt(3)
    onto_luma = np.outer(luma_axis, luma_axis)

    for picture in range(20):
        amount = amounts_of(drawn, picture)
        rgb = before[picture].flatten(1).numpy()
        rgb = rgb + amount["brightness"]
        rgb = rgb * 2 ** amount["contrast"]
        rgb = rgb - 2 * amount["luma_flip"] * onto_luma @ rgb
        rgb = Rotation.from_rotvec(amount["hue"] * luma_axis).as_matrix() @ rgb
        rgb = onto_luma @ rgb + 2 ** amount["saturation"] * (rgb - onto_luma @ rgb)
        np.testing.assert_allclose(after[picture].flatten(1), rgb, atol=1e-4)


def warp_with_scipy(plane, inverse):
    """Reflect one channel of a picture, upsample it, sample it bilinearly, and downsample the samples."""
    size = len(plane)
    taps = len(warp.SYM6)
    large = np.pad(plane, size - 1, mode="reflect")
    large_size = 2 * len(large)
    for axis in (0, 1):
        filtered = scipy.signal.upfirdn(2 * warp.SYM6, large, up=2, axis=axis)
        large = filtered.take(range(taps // 2 - 1, taps // 2 - 1 + large_size), axis)

    # In pixels of the original size, from its centre. The even filters leave pixel i at upsampled position 2 i.
    positions = np.arange(1 - taps // 2, 2 * size + taps // 2 - 1) / 2 - (size - 1) / 2
    x, y = np.meshgrid(positions, positions)
    source_x, source_y, _ = np.tensordot(inverse, [x, y, np.ones_like(x)], axes=1)
    centre = large_size / 2 - 1
    places = [2 * source_y + centre, 2 * source_x + centre]
    samples = scipy.ndimage.map_coordinates(large, places, order=1, mode="grid-constant")

    return scipy.signal.correlate2d(samples, np.outer(warp.SYM6, warp.SYM6), mode="valid")[::2, ::2]


@pytest.mark.parametrize("largest_for_matrices", [0, 1024], ids=["filters", "matrices"])
def test_the_warp_and_its_gradient_agree_with_scipy(largest_for_matrices, either_path, monkeypatch):
    monkeypatch.setattr(warp, "LARGEST_SIZE_FOR_MATRICES", largest_for_matrices)
    x = pictures(6).requires_grad_()
    inverse = transforms.inverse_geometry(draw(6, p=0.9), size=16)
    dy = torch.randn(x.shape, generator=torch.Generator().manual_seed(1))

    def expected_of(images):
        pairs = zip(images.detach().numpy(), inverse.numpy(), strict=True)
        return np.array([[warp_with_scipy(plane, matrix) for plane in image] for image, matrix in pairs])

    y = ops.transform(x, inverse)
    y.backward(dy)

    np.testing.assert_allclose(y.detach(), expected_of(x), atol=1e-4)
    # The warp is linear, so for any probe, <probe, dx> = <warp(probe), dy>.
    probe = dy.flip(0)
    assert float((probe * x.grad).sum()) == pytest.approx((expected_of(probe) * dy.numpy()).sum(), abs=1e-2)


def test_whole_pixel_shifts_are_exact(either_path):
    x = pictures(3)
    inverse = torch.tensor(np.array([translation(1e-9, 0), translation(0, -1), translation(2, 0)]), dtype=torch.float32)
    # What comes in at an edge is the picture's reflection.
    moved_down = x[1][:, [1, *range(15)]]
    moved_left = x[2][..., [*range(2, 16), 14, 13]]
    expected = torch.stack([x[0], moved_down, moved_left])
    torch.testing.assert_close(ops.transform(x, inverse), expected, atol=1e-4, rtol=0)


def test_a_picture_is_augmented_alike_whatever_its_batch(either_path):
    x = pictures(12, size=32)
    inverse = transforms.inverse_geometry(draw(12, p=0.6), size=32)
    alone = [ops.transform(picture[None], matrix[None]) for picture, matrix in zip(x, inverse, strict=True)]
    torch.testing.assert_close(ops.transform(x, inverse), torch.cat(alone), atol=2e-4, rtol=0)
