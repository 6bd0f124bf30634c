"""The objectives, per sample."""

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.ops.conv import constant_weights

TEMPERATURE, LAYOUT_SIDE = 0.5, 8


def generator_loss(fake_logits: Tensor) -> Tensor:
    """The non-saturating logistic loss (Goodfellow et al. 2014)."""
    return F.softplus(-fake_logits)


def discriminator_loss(fake_logits: Tensor, real_logits: Tensor) -> Tensor:
    return F.softplus(fake_logits) + F.softplus(-real_logits)


def mismatch_loss(logits: Tensor) -> Tensor:
    """Of logits [K, N] under K conditions, the first should be the highest (after Reed et al. 2016)."""
    return -F.log_softmax(logits / TEMPERATURE, dim=0)[0]


def sameness_loss(first: Tensor, second: Tensor, real: Tensor) -> Tensor:
    """For the whole batch: how much nearer two samples of one condition are to each other than to a real picture of it.

    Both distances are equal, on average, if the generator is right. It sees the pictures' layout and colours alone.
    """
    a, b, x = (F.avg_pool2d(images, images.shape[2] // LAYOUT_SIDE) for images in (first, second, real))

    def distance(u: Tensor, v: Tensor) -> Tensor:
        return ((u - v).square().mean(dim=(1, 2, 3)) + 1e-8).sqrt().mean()

    return ((distance(a, x) + distance(b, x)).detach() / 2 - distance(a, b)).relu()


def r1_penalty(real_logits: Tensor, real: Tensor) -> Tensor:
    """The squared norm of the logits' gradient (Mescheder et al. 2018, equation 9, without gamma / 2)."""
    return input_gradient(real_logits.sum(), real).square().sum(dim=(1, 2, 3))


def gradient_penalty(scores: Tensor, images: Tensor) -> Tensor:
    """How far the norm of the scores' gradient is from one (Gulrajani et al. 2017, equation 3)."""
    return ((input_gradient(scores.sum(), images).square().sum(dim=(1, 2, 3)) + 1e-12).sqrt() - 1).square()


def path_lengths(images: Tensor, w: Tensor, y: Tensor) -> Tensor:
    """The norm of J^T y, as a root mean square over layers (Karras et al. 2020, "Analyzing", equation 4)."""
    return input_gradient((images * y).sum(), w).square().sum(dim=2).mean(dim=1).sqrt()


def input_gradient(total: Tensor, x: Tensor) -> Tensor:
    """d total / d x, itself differentiable."""
    with constant_weights():
        return torch.autograd.grad(total, x, create_graph=True)[0]
