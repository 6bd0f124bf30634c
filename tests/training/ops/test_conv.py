"""Convolution: Winograd's method on a CPU, and the second derivatives."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from impasto_training import ops
from impasto_training.ops import parity
from impasto_training.ops.parity_cases import convolution_case


@given(
    batch=st.integers(1, 40),
    inputs=st.sampled_from([16, 32, 48, 128]),
    outputs=st.sampled_from([16, 64, 96]),
    width=st.sampled_from([4, 12]),
)
def test_winograds_convolution_agrees_with_the_direct_one(batch, inputs, outputs, width):
    rng = torch.Generator().manual_seed(0)
    case = convolution_case((batch, inputs, 8, width), outputs, lambda *shape: torch.randn(shape, generator=rng))

    found = parity.derivatives(case.kernel, case.tensors)
    expected = parity.derivatives(case.reference, case.tensors)

    assert max(map(parity.relative_error, found, expected)) < 1e-4


@pytest.mark.parametrize(("stride", "padding", "transposed"), [(1, 1, False), (2, 0, False), (2, 0, True)])
def test_convolution_is_differentiable_twice(stride, padding, transposed):
    x = torch.randn(1, 2, 5, 5, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(2, 2, 3, 3, dtype=torch.float64, requires_grad=True)
    pytorchs = F.conv_transpose2d if transposed else F.conv2d

    def ours(x, weight):
        return ops.conv2d(x, weight, stride, padding, transposed)

    assert torch.equal(ours(x, weight), pytorchs(x, weight, stride=stride, padding=padding))
    assert torch.autograd.gradgradcheck(ours, (x, weight))


def test_a_prepacked_weight_gives_the_same_result():
    x = torch.randn(1, 16, 32, 32)
    weight = torch.randn(16, 16, 3, 3)
    prepacked = ops.prepack_weight(weight, side=32)
    assert torch.equal(ops.conv2d(x, prepacked, padding=1), ops.conv2d(x, weight, padding=1))
