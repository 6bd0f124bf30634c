"""Distances between real and generated features (Dobler et al. 2022, section 6.1).

`real` and `fake` are always feature matrices of shape [pictures, width].
"""

import math
from collections.abc import Mapping
from statistics import fmean, stdev

import numpy as np
import torch
from numpy.typing import NDArray

from impasto_dataset.conditions import Indices
from impasto_dataset.fields import Floats
from impasto_evaluation.metrics.frechet import Gaussian, distance_with_error, frechet_distance
from impasto_evaluation.metrics.indexing import group_by_label
from impasto_evaluation.score import Z_95, Score

KID_BLOCK_SIZE = 1000
KID_MAX_BLOCKS = 10
# Precision and recall draw a ball around each point that reaches this nearest neighbour.
NEIGHBOUR_RANK = 3
PAIRWISE_BATCH = 1024


def distance(real: Floats, fake: Floats) -> float:
    """Return the Fréchet distance between Gaussians fitted to each side. On Inception's features, this is FID."""
    return frechet_distance(Gaussian.fit(real), Gaussian.fit(fake))


def kid(real: Floats, fake: Floats, rng: np.random.Generator) -> float:
    """Return the KID of Binkowski et al. (2018): the unbiased squared MMD, averaged over disjoint blocks."""
    block_count = min(KID_MAX_BLOCKS, math.ceil(min(len(real), len(fake)) / KID_BLOCK_SIZE))
    most = block_count * KID_BLOCK_SIZE
    real_blocks = np.array_split(rng.permutation(len(real))[:most], block_count)
    fake_blocks = np.array_split(rng.permutation(len(fake))[:most], block_count)

    estimates = []
    for real_rows, fake_rows in zip(real_blocks, fake_blocks, strict=True):
        x = real[real_rows]
        y = fake[fake_rows]
        within = _mean_off_diagonal(_cubic_kernel(x, x)) + _mean_off_diagonal(_cubic_kernel(y, y))
        between = _cubic_kernel(x, y).mean()
        estimates.append(within - 2 * between)
    return fmean(estimates)


def _cubic_kernel(x: Floats, y: Floats) -> NDArray[np.float64]:
    """Return (x y / width + 1)^3 for every pair of rows."""
    kernel = (x @ y.T / x.shape[1] + 1).astype(np.float64)
    # Multiplying is several times faster than NumPy's power.
    kernel *= kernel * kernel
    return kernel


def _mean_off_diagonal(matrix: NDArray) -> float:
    return (matrix.sum() - matrix.trace()) / (matrix.size - len(matrix))


def frechet_score(real: Floats, fake: Floats, rng: np.random.Generator, fitted: Gaussian | None = None) -> Score:
    """Return the Fréchet distance with its margin, and the details that show its bias on few samples.

    The `floor` is the distance between disjoint halves of `real`, which therefore needs four rows. A caller that has
    already fitted a Gaussian to `real` passes it as `fitted`.
    """
    value, standard_error = distance_with_error(fitted or Gaussian.fit(real), fake)
    first_half, second_half = np.array_split(rng.permutation(len(real)), 2)
    floor = distance(real[first_half], real[second_half[: len(fake)]])
    details = {"real": len(real), "generated": len(fake), "floor": floor, "kid": kid(real, fake, rng)}
    return Score(value, Z_95 * standard_error, details)


def automatic_alpha(real: Floats, real_c: Floats) -> float:
    """Return the alpha at which pictures and conditions weigh the same in FJD: the ratio of their mean norms."""
    feature_norm = np.linalg.norm(real, axis=1).mean()
    condition_norm = np.linalg.norm(real_c, axis=1).mean()
    return float(feature_norm / condition_norm)


def joint_score(
    real: Floats, real_c: Floats, fake: Floats, fake_c: Floats, alpha: float, rng: np.random.Generator
) -> Score:
    """Return the FJD of DeVries et al. (2019): the distance between the joint embeddings [f(x), alpha * h(y)]."""
    real_joint = np.hstack([real, alpha * real_c])
    fake_joint = np.hstack([fake, alpha * fake_c])
    return frechet_score(real_joint, fake_joint, rng).with_details(alpha=alpha)


def intra_score(
    real: Floats, members: Mapping[int, Indices], fake: Floats, labels: Indices, shuffles: int, rng: np.random.Generator
) -> Score | None:
    """Return the intra-FID of Miyato and Koyama (2018): the mean of the distances within each entry of a field.

    `members` maps an entry to its rows of `real`, and `labels` gives the entry that each row of `fake` was asked for.
    Only entries with at least two samples count, and the result is None if there are none. The detail `shuffled` is
    the same mean with the labels shuffled, which is what a model that ignores the field scores.
    """
    samples_of = group_by_label(labels)
    shuffled_groupings = [group_by_label(rng.permutation(labels)) for _ in range(shuffles)]

    scores = []
    controls = []
    for entry, items in members.items():
        if len(samples_of.get(entry, ())) < 2:
            continue
        entry_real = real[items]
        fitted = Gaussian.fit(entry_real)
        scores.append(frechet_score(entry_real, fake[samples_of[entry]], rng, fitted))
        controls.append([frechet_distance(fitted, Gaussian.fit(fake[groups[entry]])) for groups in shuffled_groupings])
    if not scores:
        return None

    mean_details = {key: fmean(score.details[key] for score in scores) for key in scores[0].details}
    mean_per_shuffle = np.mean(controls, axis=0).tolist()
    return Score.average_independent(scores).with_details(
        entries=len(scores), **mean_details, shuffled=fmean(mean_per_shuffle), shuffled_sd=stdev(mean_per_shuffle)
    )


def precision_and_recall(real: Floats, fake: Floats, subsample: int, rng: np.random.Generator) -> tuple[Score, Score]:
    """Return the precision and recall of Kynkäänniemi et al. (2019), on at most `subsample` rows of each side.

    Precision is the share of samples that lie on the manifold of the real pictures, and recall is the reverse.
    """
    count = min(subsample, len(real), len(fake))
    real_points = torch.from_numpy(real[rng.permutation(len(real))[:count]])
    fake_points = torch.from_numpy(fake[rng.permutation(len(fake))[:count]])
    precision = _share_on_manifold(fake_points, centres=real_points)
    recall = _share_on_manifold(real_points, centres=fake_points)
    return precision.with_details(subsample=count), recall.with_details(subsample=count)


def _share_on_manifold(points: torch.Tensor, centres: torch.Tensor) -> Score:
    """Return the share of `points` that lie within the nearest-neighbour ball of any of `centres`."""
    # The nearest point to a centre is the centre itself.
    rank = NEIGHBOUR_RANK + 1
    radii = torch.cat([torch.cdist(batch, centres).kthvalue(rank).values for batch in centres.split(PAIRWISE_BATCH)])
    is_inside = torch.cat([(torch.cdist(batch, centres) <= radii).any(dim=1) for batch in points.split(PAIRWISE_BATCH)])
    return Score.of_share(is_inside.numpy())


def e_art(intra_fid: float, fjd: float, e_qual: float) -> float:
    """Return the paper's hybrid metric: the mean of two distances, raised when a person finds poor adherence."""
    return (intra_fid + fjd) / 2 * (2 - e_qual)


def e_art_score(intra_fid: Score, fjd: Score, e_qual: Score) -> Score:
    """Return e_art with the margin that results when all three inputs are at the bad end of their intervals."""
    value = e_art(intra_fid.value, fjd.value, e_qual.value)
    worst = e_art(intra_fid.value + intra_fid.margin, fjd.value + fjd.margin, e_qual.value - e_qual.margin)
    return Score(value, worst - value)
