"""Distances between real and generated features (Dobler et al. 2022, section 6.1), and what puts them in context."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean, stdev

import numpy as np
import torch

from impasto_dataset.conditions import Indices
from impasto_dataset.schema import Floats
from impasto_evaluation.metrics.frechet import Gaussian, distance_with_error, frechet_distance

Z_95 = 1.96
KID_BLOCK, KID_BLOCKS = 1000, 10
NEIGHBOURS = 3


@dataclass(frozen=True)
class Score:
    """`value` plus or minus `margin` is a 95% interval over fresh samples. `context` stands beside it."""

    value: float
    margin: float
    context: dict[str, object] = field(default_factory=dict)

    @classmethod
    def mean(cls, scores: list["Score"], **context: object) -> "Score":
        """Of independent scores."""
        margin = math.hypot(*(score.margin for score in scores)) / len(scores)
        return cls(fmean(score.value for score in scores), margin, context)

    @classmethod
    def share(cls, hits: np.ndarray, **context: object) -> "Score":
        """The margin is Agresti and Coull's, which does not vanish at 0 and 1."""
        p = (hits.sum() + 2) / (len(hits) + 4)
        return cls(float(hits.mean()), Z_95 * math.sqrt(p * (1 - p) / (len(hits) + 4)), context)


def distance(real: Floats, fake: Floats) -> float:
    return frechet_distance(Gaussian.fit(real), Gaussian.fit(fake))


def kid(real: Floats, fake: Floats, rng: np.random.Generator) -> float:
    """Binkowski et al. 2018: the unbiased squared MMD under (x y / d + 1)^3, averaged over disjoint blocks."""
    blocks = min(KID_BLOCKS, math.ceil(min(len(real), len(fake)) / KID_BLOCK))
    parts = (np.array_split(rng.permutation(len(side))[: blocks * KID_BLOCK], blocks) for side in (real, fake))

    def mean_kernel(a: Floats, b: Floats) -> float:
        k = (a @ b.T / a.shape[1] + 1).astype(np.float64)
        k *= k * k
        return (k.sum() - k.trace()) / (k.size - len(a)) if a is b else k.mean()

    pairs = ((real[i], fake[j]) for i, j in zip(*parts, strict=True))
    return fmean(mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y) for x, y in pairs)


def compare(real: Floats, fake: Floats, rng: np.random.Generator, reference: Gaussian | None = None) -> Score:
    """The Fréchet distance. Its `floor` is that between disjoint halves of the real features, which needs four."""
    value, error = distance_with_error(reference or Gaussian.fit(real), fake)
    first, second = np.array_split(rng.permutation(len(real)), 2)
    floor = distance(real[first], real[second[: len(fake)]])
    return Score(
        value, Z_95 * error, {"real": len(real), "generated": len(fake), "floor": floor, "kid": kid(real, fake, rng)}
    )


def automatic_alpha(real: Floats, real_c: Floats) -> float:
    """DeVries et al. 2019: the ratio of the mean norms, at which pictures and conditions weigh the same."""
    return float(np.linalg.norm(real, axis=1).mean() / np.linalg.norm(real_c, axis=1).mean())


def compare_jointly(
    real: Floats, real_c: Floats, fake: Floats, fake_c: Floats, alpha: float, rng: np.random.Generator
) -> Score:
    """FJD: the distance between the joint embeddings [f(x), alpha * h(y)]."""
    score = compare(np.hstack([real, alpha * real_c]), np.hstack([fake, alpha * fake_c]), rng)
    return Score(score.value, score.margin, score.context | {"alpha": alpha})


def compare_by_entry(
    real: Floats, members: Mapping[int, Indices], fake: Floats, labels: Indices, shuffles: int, rng: np.random.Generator
) -> Score | None:
    """Intra-FID (Miyato and Koyama 2018): the mean over the entries of `members` that at least two samples have.

    A model that ignores the field scores the same when its samples' labels are `shuffled`.
    """
    labellings = [rng.permutation(labels) for _ in range(shuffles)]
    scores, controls = [], []
    for entry, items in members.items():
        if np.count_nonzero(labels == entry) >= 2:
            reference = Gaussian.fit(features := real[items])
            scores.append(compare(features, fake[labels == entry], rng, reference))
            controls.append([frechet_distance(reference, Gaussian.fit(fake[each == entry])) for each in labellings])
    if not scores:
        return None
    means = {key: float(np.mean(np.array([score.context[key] for score in scores]))) for key in scores[0].context}
    shuffled = np.mean(controls, axis=0).tolist()
    return Score.mean(scores, entries=len(scores), **means, shuffled=fmean(shuffled), shuffled_sd=stdev(shuffled))


def precision_and_recall(real: Floats, fake: Floats, most: int, rng: np.random.Generator) -> tuple[Score, Score]:
    """Kynkäänniemi et al. 2019: the share of each side within reach of the other's third-nearest neighbours."""
    count = min(most, len(real), len(fake))
    x, y = (torch.from_numpy(side[rng.permutation(len(side))[:count]]) for side in (real, fake))

    def covered(points: torch.Tensor, by: torch.Tensor) -> Score:
        radii = torch.cat([torch.cdist(part, by).kthvalue(NEIGHBOURS + 1).values for part in by.split(1024)])
        hits = torch.cat([(torch.cdist(part, by) <= radii).any(dim=1) for part in points.split(1024)])
        return Score.share(hits.numpy(), subsample=count)

    return covered(y, x), covered(x, y)


def e_art(intra_fid: float, fjd: float, e_qual: float) -> float:
    """The paper's hybrid metric."""
    return (intra_fid + fjd) / 2 * (2 - e_qual)
