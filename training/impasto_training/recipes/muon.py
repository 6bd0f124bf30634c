"""Muon, an optimiser that orthogonalises the update of each weight matrix (Jordan et al. 2024).

A gradient is dominated by a few directions. Orthogonalising it gives all of its directions the same size, so that the
rare ones are learnt as fast as the common ones.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

# Each Newton-Schulz step maps a singular value s to a s + b s^3 + c s^5. Five steps take most of them to about 1.
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 5


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Return roughly U V^T for each matrix U S V^T of [N, rows, columns], computed in `dtype`.

    A matrix must have at most as many rows as columns. The singular values of a result lie between 0.68 and 1.21,
    unless they were below a few thousandths of the matrix's norm.
    """
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    # The iteration converges only for singular values up to 1, and the Frobenius norm bounds them.
    norms = torch.linalg.matrix_norm(matrices, keepdim=True)
    x = (matrices / (norms + 1e-20)).to(dtype)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = torch.bmm(x, x.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, polynomial, x, beta=a)
    return x


def as_wide_matrix(weight: Tensor) -> Tensor:
    """Return a view of a dense or a channels-last convolution weight with at most as many rows as columns."""
    matrix = weight.movedim(1, -1).view(len(weight), -1)
    rows, columns = matrix.shape
    return matrix if rows <= columns else matrix.t()


class Muon(torch.optim.Optimizer):
    """Updates `matrices` by their orthogonalised momentum, and leaves all other parameters to the optimiser `others`.

    An update has a root mean square of about `rate`, like one of Adam. PyTorch's own Muon takes neither convolutions
    nor other parameters, and works on one matrix at a time. Here the matrices of one shape are orthogonalised together.
    """

    def __init__(
        self,
        matrices: Sequence[nn.Parameter],
        others: torch.optim.Optimizer,
        rate: float,
        momentum: float,
        dtype: torch.dtype,
    ) -> None:
        super().__init__([{"params": matrices}], {"lr": rate, "momentum": momentum})
        self._dtype = dtype
        self._by_shape: dict[torch.Size, list[nn.Parameter]] = defaultdict(list)
        for parameter in matrices:
            self._by_shape[as_wide_matrix(parameter).shape].append(parameter)
            self.state[parameter]["momentum"] = torch.zeros_like(parameter)

        # The two share their groups and their state, so that the loop and the checkpoints see one optimiser.
        self._others = others
        self.param_groups += others.param_groups
        others.state = self.state

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        """Update every parameter from its `grad`."""
        self._others.step()
        group = self.param_groups[0]
        for (_, columns), parameters in self._by_shape.items():
            momenta = [self.state[parameter]["momentum"] for parameter in parameters]
            gradients: list[Any] = [parameter.grad for parameter in parameters]
            torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])

            updates = orthogonalise(torch.stack([as_wide_matrix(momentum) for momentum in momenta]), self._dtype)
            # An orthogonal matrix has rows of length 1, so its root mean square is 1 / sqrt(columns).
            step_size = group["lr"] * math.sqrt(columns)
            for parameter, update in zip(parameters, updates, strict=True):
                as_wide_matrix(parameter).sub_(update, alpha=step_size)
