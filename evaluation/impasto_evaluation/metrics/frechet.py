"""The Fréchet distance between Gaussians (Dowson and Landau 1982), without a matrix square root."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
CHUNK = 8192


@dataclass(frozen=True)
class Gaussian:
    """The covariance is factor.T @ factor, where the factor has at most as many rows as columns."""

    mean: Array
    factor: Array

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
        try:
            return cls(mean, np.linalg.cholesky(covariance / (n - 1), upper=True))
        except np.linalg.LinAlgError:
            # One-hot conditions make the covariance singular.
            variances, axes = np.linalg.eigh(covariance / (n - 1))
            return cls(mean, (axes * np.sqrt(variances.clip(0))).T)


def _distance(a: Gaussian, b: Gaussian, squared_singular_values: NDArray) -> float:
    traces = np.vdot(a.factor, a.factor) + np.vdot(b.factor, b.factor)
    cross = np.sqrt(squared_singular_values.clip(0)).sum()
    return max(0.0, float(np.square(a.mean - b.mean).sum() + traces - 2 * cross))


def frechet_distance(a: Gaussian, b: Gaussian) -> float:
    """|mu_a - mu_b|^2 + tr(S_a + S_b - 2 (S_a S_b)^1/2). That root's trace is the nuclear norm of A B^T."""
    small, large = sorted((a.factor, b.factor), key=len)
    product = small @ large.T
    return _distance(a, b, np.linalg.eigvalsh(product @ product.T))


def distance_with_error(real: Gaussian, samples: NDArray) -> tuple[float, float]:
    """The distance to `samples`, and its standard error over fresh samples, by the delta method.

    A centred sample y moves the distance by 2 (mu - mu_real) y + y (I - T) y, where T, the optimal transport
    map to the real Gaussian, is A^T U S^-1 U^T A for the decomposition A B^T = U S V^T.
    """
    fake = Gaussian.fit(samples)
    product = real.factor @ fake.factor.T
    is_wide = product.shape[0] <= product.shape[1]
    squares, vectors = np.linalg.eigh(product @ product.T if is_wide else product.T @ product)
    kept = squares > 1e-13 * max(squares[-1], 1e-300)
    s = np.sqrt(squares[kept])
    u = vectors[:, kept] if is_wide else product @ vectors[:, kept] / s
    root_of_map, influences = real.factor.T @ u / np.sqrt(s), []
    for start in range(0, len(samples), CHUNK):
        y = samples[start : start + CHUNK] - fake.mean
        spread = np.square(y).sum(axis=1) - np.square(y @ root_of_map).sum(axis=1)
        influences.append(2 * y @ (fake.mean - real.mean) + spread)
    return _distance(real, fake, squares), float(np.concatenate(influences).std(ddof=1) / np.sqrt(len(samples)))
