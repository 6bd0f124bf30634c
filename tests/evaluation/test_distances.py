import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric
from torch_fidelity.metric_prc import calculate_precision_recall_full

from impasto_dataset.conditions import Drawn
from impasto_evaluation.metrics.distances import (
    automatic_alpha,
    compare,
    compare_by_entry,
    compare_jointly,
    distance,
    e_art,
    precision_and_recall,
)
from impasto_evaluation.metrics.probes import EntryProbe, TextProbe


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
    assert distance(a, a) == pytest.approx(0, abs=1e-6)
    assert distance(a, 3 * a + 2) == pytest.approx(8 * 2**2 + (3 - 1) ** 2 * np.trace(np.cov(a.T)))


def clusters(seed, count=600):
    labels = np.arange(count) % 3
    return (np.random.default_rng(seed).normal(size=(count, 4)) + 3 * labels[:, None]).astype(np.float32), labels


def test_distance_and_kid_agree_with_torch_fidelity():
    (real, _), fake, rng = clusters(0), clusters(1)[0] * 1.3, np.random.default_rng(0)
    tensors = torch.tensor(real).double(), torch.tensor(fake).double()
    (fid,) = fid_statistics_to_metric(*map(fid_features_to_statistics, tensors), False).values()
    kid = kid_features_to_metric(*tensors, kid_subsets=1, kid_subset_size=600, verbose=False)
    score = compare(real, fake, rng)
    assert score.value == pytest.approx(fid, rel=1e-4)
    assert score.context["kid"] == pytest.approx(kid["kernel_inception_distance_mean"], rel=1e-4)
    theirs = calculate_precision_recall_full(*reversed(tensors))
    assert [each.value for each in precision_and_recall(real, fake, 600, rng)] == pytest.approx(theirs, abs=0.002)


@pytest.mark.parametrize(("n", "m", "width"), [(500, 400, 16), (200, 30, 64), (30, 200, 64), (40, 40, 256)])
def test_the_margin_matches_the_spread_over_fresh_samples(n, m, width):
    rng, scales = np.random.default_rng(0), np.arange(1, width + 1) ** -0.5
    real = rng.normal(size=(n, width)) * scales
    scores = [compare(real, rng.normal(size=(m, width)) * scales[::-1] + 0.1, rng) for _ in range(100)]
    spread = np.std([score.value for score in scores])
    assert np.mean([score.margin for score in scores]) == pytest.approx(1.96 * spread, rel=0.3)
    assert scores[0].context["floor"] < scores[0].value


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_only_the_conditional_metrics_notice_wrong_labels():
    (real, labels), (fake, _), rng = clusters(0), clusters(1), np.random.default_rng(0)
    c, members = np.eye(3)[labels], {entry: np.flatnonzero(labels == entry) for entry in range(3)}
    wrong, alpha = rng.permutation(c), automatic_alpha(real, c)
    assert alpha == pytest.approx(np.linalg.norm(real, axis=1).mean())
    expected = textbook(np.hstack([real, alpha * c]), np.hstack([fake, alpha * wrong]))
    assert compare_jointly(real, c, fake, wrong, alpha, rng).value == pytest.approx(expected, rel=1e-4)
    assert expected > 20 * compare_jointly(real, c, fake, c, alpha, rng).value
    intra = compare_by_entry(real, members, fake, labels, 3, rng)
    assert intra.value == pytest.approx(np.mean([textbook(real[i], fake[i]) for i in members.values()]), rel=1e-4)
    assert intra.context["shuffled"] > 20 * intra.value
    assert compare_by_entry(real, members, fake, np.full(600, -1), 3, rng) is None
    probe = EntryProbe(real, members, np.arange(600) % 5 == 0)
    assert min(probe.real.value, probe.score(fake, Drawn(c, labels)).value) > 0.97
    assert probe.score(fake, Drawn(wrong, wrong.argmax(axis=1))).value == pytest.approx(probe.chance, abs=0.07)


def test_a_text_probe_tells_matching_texts_from_shuffled_ones():
    (real, _), (fake, _), numbers = clusters(0), clusters(1), np.arange(600)

    def texts(features):
        return Drawn(np.hstack([np.sin(features / 9), np.cos(features / 9)]), numbers)

    probe = TextProbe(real, numbers, texts(real))
    assert probe.score(fake, texts(fake)).value > 0.7
    assert probe.score(fake, texts(np.random.default_rng(0).permutation(fake))).value == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("inputs", "published"), [((5.46, 9.42, 0.91), 8.11), ((9.31, 9.29, 0.88), 10.42), ((8.10, 8.47, 0.83), 9.69)]
)
def test_the_papers_inputs_give_its_e_art(inputs, published):
    assert round(e_art(*inputs), 2) == published
