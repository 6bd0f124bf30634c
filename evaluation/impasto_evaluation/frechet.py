"""The Fréchet distance between Gaussians (Dowson and Landau 1982), without a matrix square root."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

CHUNK = 8192


@dataclass(frozen=True)
class Gaussian:
    """The covariance is factor.T @ factor, where the factor has at most as many rows as columns."""

    mean: NDArray[np.float64]
    factor: NDArray[np.float64]

    @classmethod
    def fit(cls, features: NDArray) -> "Gaussian":
        """From features [n, d], n >= 2, with the unbiased covariance."""
        n, d = features.shape
        mean = features.mean(axis=0, dtype=np.float64)
        if n <= d:
            return cls(mean, (features - mean) / np.sqrt(n - 1))
        covariance = np.zeros((d, d))
        for start in range(0, n, CHUNK):
            centred = features[start : start + CHUNK] - mean
            covariance += centred.T @ centred
        # Not Cholesky: one-hot conditions make the covariance singular.
        variances, axes = np.linalg.eigh(covariance / (n - 1))
        return cls(mean, (axes * np.sqrt(variances.clip(0))).T)


def frechet_distance(a: Gaussian, b: Gaussian) -> float:
    """|mu_a - mu_b|^2 + tr(S_a + S_b - 2 (S_a S_b)^1/2). That root's trace is the nuclear norm of A B^T."""
    cross = np.linalg.svdvals(a.factor @ b.factor.T).sum()
    traces = np.square(a.factor).sum() + np.square(b.factor).sum()
    return max(0.0, float(np.square(a.mean - b.mean).sum() + traces - 2 * cross))
