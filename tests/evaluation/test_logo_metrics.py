import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.ndimage
import scipy.signal
import scipy.sparse
import torch
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import SVR
from torch_fidelity.metric_isc import isc_features_to_metric

from impasto_core.errors import ImpastoError
from impasto_dataset import Dataset
from impasto_evaluation.clustering import clusters
from impasto_evaluation.metrics import looks
from impasto_evaluation.metrics.cornia import FILES, Cornia
from impasto_evaluation.settings import ClusterSettings
from makers import TINY_LOGO, encoded, noise

CPU = torch.device("cpu")


def plain_terms(a, b):
    """Wang et al.'s formulas, with a two-dimensional window."""
    terms = []
    for _ in range(5):
        size = min(11, len(a))
        offsets = np.arange(size) - (size - 1) / 2
        window = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * (1.5 * size / 11) ** 2))[:, :, None]
        ma, mb, aa, bb, ab = (
            scipy.signal.convolve(x, window / window.sum(), "valid") for x in (a, b, a * a, b * b, a * b)
        )
        structure = (2 * (ab - ma * mb) + 7.65**2) / (aa - ma**2 + bb - mb**2 + 7.65**2)
        terms.append(structure.mean())
        last = (structure * (2 * ma * mb + 2.55**2) / (ma**2 + mb**2 + 2.55**2)).mean()
        a, b = (x.reshape(len(x) // 2, 2, -1, 2, 3).mean(axis=(1, 3)) for x in (a, b))
    return [*terms[:4], last]


@pytest.mark.parametrize("size", [32, 64])
def test_ms_ssim_follows_its_formulas(size):
    a = noise(0, size).astype(float)
    b = 0.5 * a + 0.2 * noise(1, size)
    found = looks.ms_ssim_terms(*(torch.tensor(x).float().permute(2, 0, 1)[None] for x in (a, b)))[0]
    np.testing.assert_allclose(found, plain_terms(a, b), atol=1e-4)


def test_copies_are_less_diverse_than_different_pictures():
    rng, different = np.random.default_rng(0), np.stack([noise(i) for i in range(40)])
    assert looks.diversity(different[[0] * 40], 200, rng, CPU).value == pytest.approx(1, abs=1e-4)
    assert looks.diversity(different, 200, rng, CPU).value < 0.3


def test_sharpness_is_the_laplacians():
    pixels = np.stack([noise(0)] * 2)
    expected = scipy.ndimage.laplace(pixels[0] @ [0.2989, 0.587, 0.114])[1:-1, 1:-1]
    assert looks.sharpness(pixels).value == pytest.approx(np.sqrt(np.square(expected).mean()), rel=1e-4)


def test_the_inception_score_is_torch_fidelitys():
    logits = 3 * np.random.default_rng(0).standard_normal((4000, 20), np.float32)
    expected = isc_features_to_metric(torch.from_numpy(logits))["inception_score_mean"]
    assert looks.inception_score(logits, np.random.default_rng(0)).value == pytest.approx(expected, rel=0.005)


def test_cornia_follows_its_steps_on_files_of_the_authors_layout():
    rng = np.random.default_rng(0)
    words, mean, whitening, scaling = (rng.normal(size=shape) for shape in ((49, 6), (1, 49), (49, 49), (12, 2)))
    svr = SVR(kernel="linear").fit(rng.normal(size=(30, 12)), rng.normal(size=30))
    model = {
        "Parameters": [3, 0, 3, 0, 0],
        "rho": -svr.intercept_,
        "sv_coef": svr.dual_coef_.T,
        "SVs": scipy.sparse.csc_array(svr.support_vectors_),
    }
    with pytest.raises(ImpastoError, match=FILES[0]):
        Cornia(Path(), CPU)
    contents = ({"codebook0": words}, {"M": mean, "P": whitening}, {"soft_model": model, "soft_scale_param": scaling})
    for name, variables in zip(FILES, contents, strict=True):
        scipy.io.savemat(name, variables)
    grey = noise(0)[:12, :12, 0]
    patches = np.array([grey[i : i + 7, j : j + 7].ravel("F") for i in range(6) for j in range(6)], float)
    patches = (patches - patches.mean(1, keepdims=True)) / np.sqrt(patches.var(1, ddof=1, keepdims=True) + 10)
    responses = (patches - mean) @ whitening @ (words / np.linalg.norm(words, axis=0))
    features = np.hstack([responses, -responses]).clip(0).max(axis=0) * scaling[:, 0] + scaling[:, 1]
    assert Cornia(Path(), CPU).of(np.dstack([grey] * 3)) == pytest.approx(svr.predict([features])[0], rel=1e-3)


def test_k_means_finds_planted_groups_across_shards_largest_first():
    rng = np.random.default_rng(0)
    planted = rng.permutation(np.repeat([0, 1, 2], [300, 200, 100]))
    features = 5 * rng.normal(size=(3, 40))[planted] + rng.normal(size=(600, 40))
    for number, part in enumerate(np.split(features, 3)):
        np.save(f"{number}.npy", part.astype(np.float16))
    assert (clusters.assign(sorted(Path().glob("*.npy")), ClusterSettings(clusters=3, components=8)) == planted).all()


@pytest.mark.parametrize("method", ["resnet50", "autoencoder", "dinov2-small"])
def test_each_method_tells_stripes_from_a_square(method, cli):
    Path("images").mkdir()
    for i in range(24):
        pixels = noise(i) // 16
        pixels[(slice(None, None, 4),) if i % 2 else (slice(8, 24),) * 2] += 220
        Path(f"images/{i:02d}.png").write_bytes(encoded(pixels))
    Path("params.yaml").write_text("cluster: {size: 56, kimg: 1, width: 4}")
    cli("dataset", "build", "--images", "images", "--resolution", 32)
    cli("cluster", "--clusters", 2, "--method", method)
    assert adjusted_rand_score(Dataset("data/clustered").items["cluster"].to_pylist(), np.arange(24) % 2) == 1


def test_clusters_join_any_dataset_and_reach_the_table(gallery, cli):
    evaluate = {
        "samples": 48,
        "min_entry_support": 4,
        "features": {"size": 28},
        "copies": {"samples": 0},
        "looks": {"samples": 24, "pairs": 200},
    }
    train = {"recipe": "iwgan-lc", "conditions": ["cluster"], "kimg": 0.02, "batch": 4, "logo": TINY_LOGO}
    Path("params.yaml").write_text(
        json.dumps({"cluster": {"size": 28}, "train": train, "evaluate": evaluate | {"adherence": {"samples": 0}}})
    )
    assert "already has a field" in cli("cluster", "--dataset", gallery.path, "--field", "Style", status=2)
    cli("cluster", "--dataset", gallery.path, "--clusters", 3, "--out", "d")
    three = Dataset("d").fingerprint
    cli("cluster", "--dataset", "d", "--clusters", 2, "--out", "d")
    data = Dataset("d")
    assert data.schema.names == [*gallery.schema.names, "cluster"]
    assert len({gallery.fingerprint, three, data.fingerprint}) == 3
    assert np.array_equal(data[5].image, gallery[5].image)
    assert "cluster" not in Dataset(gallery.path).schema.names
    cli("train", "--dataset", "d")
    assert "There is no cornia: it needs its authors' files" in cli("evaluate", "--dataset", "d")
    assert len(list(Path("reports/main/evaluation/clusters").iterdir())) == 2
    lines = cli("table", "--logos").splitlines()
    assert [line.split(" | ")[0] for line in lines[4:6]] == ["| main", "| Real pictures"]
    assert all(line.count("±") >= 2 for line in lines[4:6])
