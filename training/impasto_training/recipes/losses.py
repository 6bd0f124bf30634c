"""The terms of the recipes' objectives. Each returns one value for each sample, unless it says otherwise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.ops.conv import constant_weights

RANKING_TEMPERATURE = 0.5
# The variety loss compares pictures at this size, where only their layout and colours remain.
LAYOUT_SIDE = 8


def generator_loss(fake_logits: Tensor) -> Tensor:
    """Return the generator's non-saturating logistic loss, -log sigmoid(D(fake)) (Goodfellow et al. 2014)."""
    return F.softplus(-fake_logits)


def discriminator_loss(fake_logits: Tensor, real_logits: Tensor) -> Tensor:
    """Return the discriminator's logistic loss, -log(1 - sigmoid(D(fake))) - log sigmoid(D(real))."""
    return F.softplus(fake_logits) + F.softplus(-real_logits)


def ranking_loss(logits: Tensor) -> Tensor:
    """Return the cross-entropy of picking each picture's own condition among K (after Reed et al. 2016).

    `logits` [K, N] score each picture under its own condition first, and then under K - 1 negatives.
    """
    return -F.log_softmax(logits / RANKING_TEMPERATURE, dim=0)[0]


def variety_loss(first: Tensor, second: Tensor, real: Tensor) -> Tensor:
    """Return how much nearer two samples of one condition are to each other than to a real picture of it.

    The arguments are images [N, 3, H, W] with the same N conditions, and the result is one number for the batch.
    If the generator is right, all three come from one distribution, so the two distances are equal on average.
    """
    first, second, real = (F.avg_pool2d(images, images.shape[2] // LAYOUT_SIDE) for images in (first, second, real))
    # The distance to real pictures is only the target. Its gradient would pull every sample towards the mean picture.
    to_real = (_mean_distance(first, real) + _mean_distance(second, real)).detach() / 2
    to_each_other = _mean_distance(first, second)
    return (to_real - to_each_other).relu()


def _mean_distance(a: Tensor, b: Tensor) -> Tensor:
    """Return the root mean square difference between two images, averaged over the batch."""
    return ((a - b).square().mean(dim=(1, 2, 3)) + 1e-8).sqrt().mean()


def r1_penalty(real_logits: Tensor, real: Tensor) -> Tensor:
    """Return the squared norm of the logits' gradient (Mescheder et al. 2018, equation 9, without gamma / 2)."""
    gradient = input_gradient(real_logits.sum(), real)
    return gradient.square().sum(dim=(1, 2, 3))


def gradient_penalty(scores: Tensor, images: Tensor) -> Tensor:
    """Return the squared distance of the norm of the scores' gradient from one (Gulrajani et al. 2017, equation 3)."""
    gradient = input_gradient(scores.sum(), images)
    norm = (gradient.square().sum(dim=(1, 2, 3)) + 1e-12).sqrt()
    return (norm - 1).square()


def path_lengths(images: Tensor, w: Tensor, y: Tensor) -> Tensor:
    """Return the norm of J^T y, as a root mean square over layers (Karras et al. 2020, "Analyzing", equation 4).

    J is the Jacobian of `images` by w [N, layers, width], and y is noise of the images' shape.
    """
    gradient = input_gradient((images * y).sum(), w)
    return gradient.square().sum(dim=2).mean(dim=1).sqrt()


def input_gradient(total: Tensor, x: Tensor) -> Tensor:
    """Return the gradient of the scalar `total` by x, in a form that can be differentiated again."""
    with constant_weights():
        (gradient,) = torch.autograd.grad(total, x, create_graph=True)
    return gradient
