"""Ways to compare the latents and pictures that tests make."""

import numpy as np
import torch

# Conditions of the shared model, whose style decides its colour.
RED = {"style": "Red"}
BLUE = {"style": "Blue"}


def pixels(pictures):
    """Return PIL images as one array of integers, which can be subtracted without wrapping round."""
    return np.array([np.asarray(picture) for picture in pictures], int)


def largest_difference(first, second):
    """Return the largest difference between the pixel values of two pictures or arrays."""
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).max()


def redness(pictures):
    """Return each picture's mean red minus its mean blue."""
    means = [np.asarray(picture, float).mean(axis=(0, 1)) for picture in pictures]
    return [red - blue for red, _, blue in means]


def assert_same_latent(first, second):
    """Assert that two latents have the same w, within rounding."""
    torch.testing.assert_close(first.w, second.w, atol=2e-4, rtol=1e-4)
