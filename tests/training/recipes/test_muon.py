"""Muon, against the singular value decomposition and against PyTorch's own Muon and Adam."""

import pytest
import torch
from torch import nn

from impasto_training.models.layers import conv_weight
from impasto_training.recipes.muon import Muon, orthogonalise


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("seed", range(3))
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(dtype, seed):
    torch.manual_seed(seed)
    u, _, vh = torch.linalg.svd(torch.randn(16, 40), full_matrices=False)
    singular_values = torch.logspace(0, -1.5, 16) * 10.0 ** (4 * seed - 4)

    result = orthogonalise((u * singular_values @ vh)[None], dtype)[0].float()

    in_singular_basis = u.t() @ result @ vh.t()
    new_values = in_singular_basis.diagonal()
    assert 0.65 < new_values.min() < new_values.max() < 1.25
    torch.testing.assert_close(in_singular_basis, new_values.diag(), atol=0.05, rtol=0)


def test_a_gradient_of_zeros_changes_nothing():
    assert not orthogonalise(torch.zeros(2, 4, 8), torch.float32).any()


@pytest.mark.parametrize("shape", [(16, 48), (48, 16), (16, 8, 3, 3), (32, 16, 1, 1)])
def test_steps_agree_with_pytorchs_muon_and_adam(shape):
    torch.manual_seed(0)
    weight = conv_weight(shape[1], shape[0], shape[2]) if len(shape) == 4 else nn.Parameter(torch.randn(shape))
    bias = nn.Parameter(torch.randn(5))
    ours = Muon([weight], torch.optim.Adam([bias], 0.1), rate=0.02, momentum=0.5, dtype=torch.float32)
    flat_weight = nn.Parameter(weight.detach().flatten(1).clone())
    other_bias = nn.Parameter(bias.detach().clone())
    # With this rule, PyTorch's update has a root mean square of 0.2 times its rate.
    muon = torch.optim.Muon(
        [flat_weight], 0.02 / 0.2, weight_decay=0, momentum=0.5, nesterov=False, adjust_lr_fn="match_rms_adamw"
    )
    adam = torch.optim.Adam([other_bias], 0.1)

    for _ in range(3):
        weight.grad = torch.randn_like(weight)
        bias.grad = torch.randn_like(bias)
        flat_weight.grad = weight.grad.flatten(1).clone()
        other_bias.grad = bias.grad.clone()
        for optimizer in (ours, muon, adam):
            optimizer.step()

    # PyTorch's iterates in bfloat16. Three steps move a weight by about 0.05.
    torch.testing.assert_close(weight.flatten(1), flat_weight, atol=5e-3, rtol=0)
    assert torch.equal(bias, other_bias)
    assert set(ours.state[bias]) == {"step", "exp_avg", "exp_avg_sq"}
