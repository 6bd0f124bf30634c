"""FID, FJD and intra-FID from features (Dobler et al. 2022, section 6.1)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from impasto_dataset.conditions import Indices
from impasto_dataset.schema import Floats
from impasto_evaluation.frechet import Gaussian, frechet_distance


def distance(real: Floats, fake: Floats) -> float:
    return frechet_distance(Gaussian.fit(real), Gaussian.fit(fake))


def joint_distance(real: Floats, real_c: Floats, fake: Floats, fake_c: Floats, alpha: float) -> float:
    """FJD (DeVries et al. 2019): the distance between the joint embeddings [f(x), alpha * h(y)]."""
    pairs = ((real, real_c), (fake, fake_c))
    return frechet_distance(*(Gaussian.fit(np.hstack([features, alpha * c])) for features, c in pairs))


@dataclass(frozen=True)
class IntraDistance:
    """The mean over `entries` entries, and that mean after each shuffle of the samples' labels."""

    value: float
    entries: int
    shuffled: list[float]


def intra_distance(
    real: Floats, members: Mapping[int, Indices], fake: Floats, labels: Indices, shuffles: int, seed: int
) -> IntraDistance | None:
    """Intra-FID (Miyato and Koyama 2018), over the entries of `members` that at least two samples have.

    A model that ignores the field scores the same whether or not its samples' labels are shuffled.
    """
    rng = np.random.default_rng(seed)
    labellings = [labels, *(rng.permutation(labels) for _ in range(shuffles))]
    distances = []
    for entry, items in members.items():
        if np.count_nonzero(labels == entry) >= 2:
            reference = Gaussian.fit(real[items])
            distances.append([frechet_distance(reference, Gaussian.fit(fake[each == entry])) for each in labellings])
    if not distances:
        return None
    value, *shuffled = np.mean(distances, axis=0).tolist()
    return IntraDistance(value, len(distances), shuffled)
