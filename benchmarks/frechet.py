"""Times the Fréchet distances of 400 conditions at the paper's scale, beside SciPy's matrix square root.

    python benchmarks/frechet.py

The conditions are 29 styles, 30 genres, 9 emotions and 332 painters, whose frequencies follow Zipf's law. The matrix
square root costs the same for every condition, so it runs on three of them and its time is multiplied.
"""

import resource
import time
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from impasto_evaluation.metrics.distances import distance

REAL_COUNT = 80_000
FAKE_COUNT = 50_000
WIDTH = 2048
ENTRIES_PER_FIELD = (29, 30, 9, 332)
# The conditions that SciPy is timed on, by their rank in size: a small, a middling and a large one.
COMPARED_RANKS = (40, 200, 392)


@dataclass(frozen=True)
class Condition:
    """The rows of the real and of the generated features that have one entry of one field."""

    real_rows: np.ndarray
    fake_rows: np.ndarray


def random_features(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return features that are, like Inception's, never negative and of decaying variance."""
    features = rng.standard_normal((count, WIDTH), np.float32)
    features *= np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.5
    return np.abs(features, out=features)


def random_conditions(rng: np.random.Generator) -> list[Condition]:
    """Give every picture one entry of each field, and return the rows of each entry."""
    conditions = []
    for entry_count in ENTRIES_PER_FIELD:
        shares = 1 / np.arange(1, entry_count + 1)
        shares /= shares.sum()
        real_labels = rng.choice(entry_count, REAL_COUNT, p=shares)
        fake_labels = rng.choice(entry_count, FAKE_COUNT, p=shares)
        for entry in range(entry_count):
            conditions.append(Condition(np.flatnonzero(real_labels == entry), np.flatnonzero(fake_labels == entry)))
    return conditions


def distance_by_square_root(real: np.ndarray, fake: np.ndarray) -> float:
    """Return the Fréchet distance as most implementations compute it."""
    real_covariance = np.cov(real.T)
    fake_covariance = np.cov(fake.T)
    root = scipy.linalg.sqrtm(real_covariance @ fake_covariance).real
    between_means = np.square(real.mean(axis=0) - fake.mean(axis=0)).sum()
    return between_means + np.trace(real_covariance + fake_covariance - 2 * root)


def main() -> None:
    """Time both methods, and print how far their results differ."""
    rng = np.random.default_rng(0)
    real = random_features(REAL_COUNT, rng)
    fake = random_features(FAKE_COUNT, rng)
    conditions = sorted(random_conditions(rng), key=lambda condition: len(condition.real_rows))

    start = time.perf_counter()
    ours = [distance(real[condition.real_rows], fake[condition.fake_rows]) for condition in conditions]
    our_seconds = time.perf_counter() - start
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    start = time.perf_counter()
    errors = []
    for rank in COMPARED_RANKS:
        condition = conditions[rank]
        expected = distance_by_square_root(real[condition.real_rows], fake[condition.fake_rows])
        errors.append(abs(ours[rank] / expected - 1))
    scipy_seconds = (time.perf_counter() - start) / len(COMPARED_RANKS) * len(conditions)

    print(f"{len(conditions)} distances: {our_seconds:.1f} s, peak {peak_gigabytes:.1f} GB")
    print(f"sqrtm: {scipy_seconds:.0f} s ({scipy_seconds / our_seconds:.0f}x)")
    print(f"largest relative difference {max(errors):.1e}")


if __name__ == "__main__":
    main()
