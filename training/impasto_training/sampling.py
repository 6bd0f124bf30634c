"""Centres of mass in W, and truncation towards them (Dobler et al. 2022, section 4.1)."""

import torch
from torch import Tensor

from impasto_training.generator import Generator

CENTRE_SAMPLES = 2048


@torch.no_grad()
def centre_of_mass(generator: Generator, c: Tensor) -> Tensor:
    """Return the mean w [layers, width] over `CENTRE_SAMPLES` fixed z, so that the result repeats exactly.

    With one condition c [width] this is the conditional centre (equation 3). With a condition for each z,
    c [CENTRE_SAMPLES, width], it is the global centre (equation 1).
    """
    z = generator.prior.sample(CENTRE_SAMPLES, torch.Generator().manual_seed(0))
    w = generator.map(z.to(generator.device), torch.atleast_2d(c).to(generator.device))
    return w.mean(dim=0)


def truncate(w: Tensor, centre: Tensor, psi: float, cutoff: int | None = None) -> Tensor:
    """Move w [N, layers, width] towards `centre`, keeping the share `psi` of its distance (equations 2 and 4).

    With a `cutoff`, only that many of the first layers move.
    """
    truncated = centre.expand_as(w).lerp(w, psi)
    result = w.clone()
    result[:, :cutoff] = truncated[:, :cutoff]
    return result
