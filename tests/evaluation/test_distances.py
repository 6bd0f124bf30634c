import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from impasto_evaluation.metrics import distance, intra_distance, joint_distance


def textbook(a, b):
    first, second = np.cov(a.T), np.cov(b.T)
    cross = np.trace(scipy.linalg.sqrtm(first @ second)).real
    return np.square(a.mean(0) - b.mean(0)).sum() + np.trace(first + second) - 2 * cross


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@given(st.integers(3, 40), st.integers(3, 40), st.integers(2, 20))
def test_the_distance_agrees_with_the_matrix_square_root(n, m, width):
    rng = np.random.default_rng([n, m, width])
    a, b = (rng.normal(size=(count, width)) @ rng.normal(size=(width, width)) + count for count in (n, m))
    assert distance(a, b) == pytest.approx(textbook(a, b), rel=1e-5)


@pytest.mark.parametrize("count", [5, 9000])
def test_scaling_and_shifting_has_its_closed_form(count):
    a = np.random.default_rng(0).normal(size=(count, 8))
    a -= a.mean(axis=0)
    assert distance(a, a) == pytest.approx(0, abs=1e-9)
    assert distance(a, 3 * a + 2) == pytest.approx(8 * 2**2 + (3 - 1) ** 2 * np.trace(np.cov(a.T)))


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_only_the_conditional_distances_notice_wrong_labels():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 3
    real, fake = (rng.normal(size=(600, 4)) + 3 * labels[:, None] for _ in range(2))
    c, members = np.eye(3)[labels], {entry: np.flatnonzero(labels == entry) for entry in range(3)}
    wrong = rng.permutation(c)
    expected = textbook(np.hstack([real, 4 * c]), np.hstack([fake, 4 * wrong]))
    assert joint_distance(real, c, fake, wrong, 4) == pytest.approx(expected, rel=1e-5)
    assert expected > 20 * joint_distance(real, c, fake, c, 4)
    intra = intra_distance(real, members, fake, labels, shuffles=3, seed=0)
    assert intra.value == pytest.approx(np.mean([textbook(real[i], fake[i]) for i in members.values()]))
    assert min(intra.shuffled) > 20 * intra.value
    assert intra_distance(real, members, fake, np.full(600, -1), shuffles=3, seed=0) is None
