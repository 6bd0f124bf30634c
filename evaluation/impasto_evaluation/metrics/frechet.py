"""The Fréchet distance between Gaussians (Dowson and Landau 1982), computed without a matrix square root.

For covariances S_a = A^T A and S_b = B^T B, the distance is

    |mu_a - mu_b|^2 + tr(S_a) + tr(S_b) - 2 tr((S_a S_b)^1/2),

and the last trace equals the sum of the singular values of A B^T. That product is small when there are few samples,
which makes the hundreds of distances of an intra-FID cheap.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

# Features are converted to float64 in chunks of this many rows, to bound memory.
CHUNK_ROWS = 8192
# An eigenvalue below this share of the largest one is rounding error.
RANK_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution whose covariance is `factor.T @ factor`. The factor has no more rows than columns."""

    mean: Doubles
    factor: Doubles

    @classmethod
    def fit(cls, features: NDArray) -> Self:
        """Fit the mean and the unbiased covariance of features [count, width], where the count is at least 2."""
        count, width = features.shape
        mean = features.mean(axis=0, dtype=np.float64)
        if count <= width:
            return cls(mean, (features - mean) / np.sqrt(count - 1))

        scatter = np.zeros((width, width))
        for start in range(0, count, CHUNK_ROWS):
            centred = features[start : start + CHUNK_ROWS] - mean
            scatter += centred.T @ centred
        return cls(mean, _factorise(scatter / (count - 1)))


def _factorise(covariance: NDArray) -> NDArray:
    """Return a square matrix A for which A^T A is `covariance`."""
    try:
        return np.linalg.cholesky(covariance, upper=True)
    except np.linalg.LinAlgError:
        # One-hot conditions make the covariance singular, and then it has no Cholesky factor.
        variances, axes = np.linalg.eigh(covariance)
        return (axes * np.sqrt(variances.clip(0))).T


def frechet_distance(a: Gaussian, b: Gaussian) -> float:
    """Return the squared Wasserstein distance between two Gaussians, which is what FID reports."""
    shorter, taller = sorted((a.factor, b.factor), key=len)
    product = shorter @ taller.T
    return _distance(a, b, squared_singular_values=np.linalg.eigvalsh(product @ product.T))


def distance_with_error(real: Gaussian, samples: NDArray) -> tuple[float, float]:
    """Return the distance to `samples` [count, width], and its standard error over fresh samples.

    The error comes from the delta method. A centred sample y moves the distance by 2 (mu - mu_real) y + y (I - T) y,
    where T is the optimal transport map to the real Gaussian. For the decomposition A B^T = U S V^T, that map is
    T = A^T U S^-1 U^T A.
    """
    fake = Gaussian.fit(samples)
    u, singular_values = _left_singular_vectors(real.factor @ fake.factor.T)
    transport_root = real.factor.T @ u / np.sqrt(singular_values)

    influences = []
    for start in range(0, len(samples), CHUNK_ROWS):
        y = samples[start : start + CHUNK_ROWS] - fake.mean
        on_mean = 2 * y @ (fake.mean - real.mean)
        on_covariance = np.square(y).sum(axis=1) - np.square(y @ transport_root).sum(axis=1)
        influences.append(on_mean + on_covariance)
    standard_error = np.concatenate(influences).std(ddof=1) / np.sqrt(len(samples))
    return _distance(real, fake, np.square(singular_values)), float(standard_error)


def _left_singular_vectors(matrix: Doubles) -> tuple[Doubles, Doubles]:
    """Return U and the non-zero singular values of `matrix`, from its smaller Gram matrix, which beats an SVD."""
    is_wide = matrix.shape[0] <= matrix.shape[1]
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_kept = eigenvalues > RANK_TOLERANCE * max(eigenvalues[-1], np.finfo(float).tiny)
    singular_values = np.sqrt(eigenvalues[is_kept])
    if is_wide:
        return eigenvectors[:, is_kept], singular_values
    return matrix @ eigenvectors[:, is_kept] / singular_values, singular_values


def _distance(a: Gaussian, b: Gaussian, squared_singular_values: NDArray) -> float:
    """Evaluate the formula at the top of this module, given the spectrum of A B^T."""
    between_means = np.square(a.mean - b.mean).sum()
    traces = np.vdot(a.factor, a.factor) + np.vdot(b.factor, b.factor)
    trace_of_root = np.sqrt(squared_singular_values.clip(0)).sum()
    return max(0.0, float(between_means + traces - 2 * trace_of_root))
