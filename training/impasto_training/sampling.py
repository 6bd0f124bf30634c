"""Centres of mass in W and truncation towards them (Dobler et al. 2022, section 4.1)."""

import torch
from torch import Tensor

from impasto_training.generator import Generator

CENTRE_SAMPLES = 2048


@torch.no_grad()
def centre_of_mass(generator: Generator, c: Tensor) -> Tensor:
    """Equation 3: the mean w, [layers, width], for one condition c; with a c for each z, equation 1.

    The z are fixed, so it repeats exactly.
    """
    z = generator.prior.sample(CENTRE_SAMPLES, torch.Generator().manual_seed(0)).to(generator.device)
    return generator.map(z, torch.atleast_2d(c).to(generator.device)).mean(dim=0)


def truncate(w: Tensor, centre: Tensor, psi: float, cutoff: int | None = None) -> Tensor:
    """Equations 2 and 4, on the first `cutoff` layers of w [N, layers, width], or on all."""
    result = w.clone()
    result[:, :cutoff] = centre.expand_as(w).lerp(w, psi)[:, :cutoff]
    return result
