"""StyleGAN2's objectives, per sample."""

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.ops.conv import constant_weights


def generator_loss(fake_logits: Tensor) -> Tensor:
    """The non-saturating logistic loss (Goodfellow et al. 2014)."""
    return F.softplus(-fake_logits)


def discriminator_loss(fake_logits: Tensor, real_logits: Tensor) -> Tensor:
    return F.softplus(fake_logits) + F.softplus(-real_logits)


def r1_penalty(real_logits: Tensor, real: Tensor) -> Tensor:
    """The squared norm of the logits' gradient (Mescheder et al. 2018, equation 9, without gamma / 2)."""
    return input_gradient(real_logits.sum(), real).square().sum(dim=(1, 2, 3))


def path_lengths(images: Tensor, w: Tensor, y: Tensor) -> Tensor:
    """The norm of J^T y, as a root mean square over layers (Karras et al. 2020, "Analyzing", equation 4)."""
    return input_gradient((images * y).sum(), w).square().sum(dim=2).mean(dim=1).sqrt()


def input_gradient(total: Tensor, x: Tensor) -> Tensor:
    """d total / d x, itself differentiable."""
    with constant_weights():
        return torch.autograd.grad(total, x, create_graph=True)[0]
