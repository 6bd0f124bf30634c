"""Times the Fréchet distances of 400 conditions at the paper's scale, beside scipy's matrix square root.

    python benchmarks/frechet.py

The conditions are 29 styles, 30 genres, 9 emotions and 332 painters, with Zipf's frequencies. sqrtm costs the same
for each, so it runs on three and is multiplied.
"""

import resource
import time

import numpy as np
import scipy.linalg

from impasto_evaluation.metrics.distances import distance

REAL, GENERATED, WIDTH = 80_000, 50_000, 2048
FIELDS = (29, 30, 9, 332)


def features(count: int, rng: np.random.Generator) -> np.ndarray:
    values = rng.standard_normal((count, WIDTH), np.float32)
    values *= np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.5
    return np.abs(values, out=values)


def with_sqrtm(real: np.ndarray, fake: np.ndarray) -> float:
    a, b = np.cov(real.T), np.cov(fake.T)
    return np.square(real.mean(0) - fake.mean(0)).sum() + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)


def main() -> None:
    rng = np.random.default_rng(0)
    real, fake, groups = features(REAL, rng), features(GENERATED, rng), []
    for count in FIELDS:
        shares = 1 / np.arange(1, count + 1)
        labels = [rng.choice(count, size, p=shares / shares.sum()) for size in (REAL, GENERATED)]
        groups += [[np.flatnonzero(each == entry) for each in labels] for entry in range(count)]
    start = time.perf_counter()
    ours = [distance(real[i], fake[j]) for i, j in groups]
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    chosen = np.argsort([len(i) for i, _ in groups])[[40, 200, 392]]
    start = time.perf_counter()
    errors = [abs(ours[k] / with_sqrtm(real[groups[k][0]], fake[groups[k][1]]) - 1) for k in chosen]
    theirs = (time.perf_counter() - start) / len(chosen) * len(groups)
    print(
        f"{len(groups)} distances: {seconds:.1f} s, peak {peak:.1f} GB; sqrtm {theirs:.0f} s ({theirs / seconds:.0f}x)"
    )
    print(f"largest relative difference {max(errors):.1e}")


if __name__ == "__main__":
    main()
