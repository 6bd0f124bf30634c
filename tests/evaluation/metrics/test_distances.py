"""The distances agree with closed forms, SciPy and torch-fidelity, and their margins with repeated sampling."""

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric
from torch_fidelity.metric_prc import calculate_precision_recall_full

from impasto_evaluation.metrics.distances import (
    automatic_alpha,
    distance,
    e_art,
    frechet_score,
    intra_score,
    joint_score,
    precision_and_recall,
)

# SciPy warns when it takes the root of a singular matrix, which few samples and one-hot conditions both give.
pytestmark = pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")


def textbook_distance(a, b):
    """Return the Fréchet distance by its usual formula, with a matrix square root."""
    covariance_a = np.cov(a.T)
    covariance_b = np.cov(b.T)
    root = scipy.linalg.sqrtm(covariance_a @ covariance_b).real
    return np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + np.trace(covariance_a + covariance_b - 2 * root)


@given(st.integers(3, 40), st.integers(3, 40), st.integers(2, 20))
def test_the_distance_agrees_with_the_matrix_square_root(real_count, fake_count, width):
    rng = np.random.default_rng([real_count, fake_count, width])

    def correlated(count):
        return rng.normal(size=(count, width)) @ rng.normal(size=(width, width)) + count

    real = correlated(real_count)
    fake = correlated(fake_count)
    assert distance(real, fake) == pytest.approx(textbook_distance(real, fake), rel=1e-5)


@pytest.mark.parametrize("count", [5, 9000])
def test_scaling_and_shifting_has_its_closed_form(count, rng):
    features = rng.normal(size=(count, 8))
    features -= features.mean(axis=0)
    from_shift = 8 * 2**2
    from_scale = (3 - 1) ** 2 * np.trace(np.cov(features.T))

    assert distance(features, features) == pytest.approx(0, abs=1e-6)
    assert distance(features, 3 * features + 2) == pytest.approx(from_shift + from_scale)


def test_distance_kid_precision_and_recall_agree_with_torch_fidelity(three_groups, rng):
    real, _ = three_groups(0)
    fake, _ = three_groups(1)
    fake *= 1.3
    real_tensor = torch.tensor(real).double()
    fake_tensor = torch.tensor(fake).double()
    statistics = [fid_features_to_statistics(tensor) for tensor in (real_tensor, fake_tensor)]
    their_fid = fid_statistics_to_metric(*statistics, verbose=False)["frechet_inception_distance"]
    their_kid = kid_features_to_metric(real_tensor, fake_tensor, kid_subsets=1, kid_subset_size=600, verbose=False)
    their_precision, their_recall = calculate_precision_recall_full(fake_tensor, real_tensor)

    score = frechet_score(real, fake, rng)
    precision, recall = precision_and_recall(real, fake, 600, rng)

    assert score.value == pytest.approx(their_fid, rel=1e-4)
    assert score.details["kid"] == pytest.approx(their_kid["kernel_inception_distance_mean"], rel=1e-4)
    assert precision.value == pytest.approx(their_precision, abs=0.002)
    assert recall.value == pytest.approx(their_recall, abs=0.002)


@pytest.mark.parametrize(
    ("real_count", "fake_count", "width"), [(500, 400, 16), (200, 30, 64), (30, 200, 64), (40, 40, 256)]
)
def test_the_margin_matches_the_spread_over_fresh_samples(real_count, fake_count, width, rng):
    scales = np.arange(1, width + 1) ** -0.5
    real = rng.normal(size=(real_count, width)) * scales
    scores = []
    for _ in range(100):
        fake = rng.normal(size=(fake_count, width)) * scales[::-1] + 0.1
        scores.append(frechet_score(real, fake, rng))

    spread = np.std([score.value for score in scores])
    assert np.mean([score.margin for score in scores]) == pytest.approx(1.96 * spread, rel=0.3)
    assert scores[0].details["floor"] < scores[0].value


def test_the_joint_distance_notices_wrong_labels(three_groups, rng):
    real, labels = three_groups(0)
    fake, _ = three_groups(1)
    c = np.eye(3)[labels]
    wrong_c = rng.permutation(c)
    alpha = automatic_alpha(real, c)
    expected = textbook_distance(np.hstack([real, alpha * c]), np.hstack([fake, alpha * wrong_c]))

    assert alpha == pytest.approx(np.linalg.norm(real, axis=1).mean())
    assert joint_score(real, c, fake, wrong_c, alpha, rng).value == pytest.approx(expected, rel=1e-4)
    assert joint_score(real, c, fake, c, alpha, rng).value < expected / 20


def test_the_intra_distance_is_the_mean_over_entries_and_notices_wrong_labels(three_groups, rng):
    real, labels = three_groups(0)
    fake, _ = three_groups(1)
    members = {entry: np.flatnonzero(labels == entry) for entry in range(3)}
    expected = np.mean([textbook_distance(real[rows], fake[rows]) for rows in members.values()])

    score = intra_score(real, members, fake, labels, shuffles=3, rng=rng)

    assert score.value == pytest.approx(expected, rel=1e-4)
    assert score.details["shuffled"] > 20 * score.value
    assert intra_score(real, members, fake, np.full(600, -1), shuffles=3, rng=rng) is None


@pytest.mark.parametrize(
    ("intra_fid", "fjd", "e_qual", "published"),
    [(5.46, 9.42, 0.91, 8.11), (9.31, 9.29, 0.88, 10.42), (8.10, 8.47, 0.83, 9.69)],
)
def test_the_papers_inputs_give_its_e_art(intra_fid, fjd, e_qual, published):
    assert round(e_art(intra_fid, fjd, e_qual), 2) == published
