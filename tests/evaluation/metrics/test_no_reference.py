"""The logo paper's metrics follow their published formulas."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.ndimage
import scipy.signal
import scipy.sparse
import torch
from sklearn.svm import SVR
from torch_fidelity.metric_isc import isc_features_to_metric

from impasto_core.errors import ImpastoError
from impasto_evaluation.metrics.cornia import FILES, Cornia
from impasto_evaluation.metrics.no_reference import inception_score, ms_ssim_terms, pairwise_ms_ssim, sharpness
from makers import noise

CPU = torch.device("cpu")


def textbook_ssim(a, b):
    """Return the maps of luminance and of contrast and structure of Wang et al., with a two-dimensional window."""
    size = min(11, len(a))
    sigma = 1.5 * size / 11
    offsets = np.arange(size) - (size - 1) / 2
    window = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * sigma**2))[:, :, None]

    def local_mean(x):
        return scipy.signal.convolve(x, window / window.sum(), "valid")

    mean_a = local_mean(a)
    mean_b = local_mean(b)
    variance_a = local_mean(a * a) - mean_a**2
    variance_b = local_mean(b * b) - mean_b**2
    covariance = local_mean(a * b) - mean_a * mean_b
    luminance = (2 * mean_a * mean_b + 2.55**2) / (mean_a**2 + mean_b**2 + 2.55**2)
    structure = (2 * covariance + 7.65**2) / (variance_a + variance_b + 7.65**2)
    return luminance, structure


def halved(picture):
    return picture.reshape(len(picture) // 2, 2, -1, 2, 3).mean(axis=(1, 3))


def as_batch(picture):
    return torch.tensor(picture).float().permute(2, 0, 1)[None]


@pytest.mark.parametrize("size", [32, 64])
def test_ms_ssim_follows_its_formulas(size):
    a = noise(0, size).astype(float)
    b = 0.5 * a + 0.2 * noise(1, size)
    (terms,) = ms_ssim_terms(as_batch(a), as_batch(b))

    expected = []
    for _ in range(4):
        _, structure = textbook_ssim(a, b)
        expected.append(structure.mean())
        a = halved(a)
        b = halved(b)
    luminance, structure = textbook_ssim(a, b)
    expected.append((luminance * structure).mean())
    np.testing.assert_allclose(terms, expected, atol=1e-4)


def test_copies_are_less_diverse_than_different_pictures(rng):
    different = np.stack([noise(seed) for seed in range(40)])
    copies = np.stack([noise(0)] * 40)

    assert pairwise_ms_ssim(copies, 200, rng, CPU).value == pytest.approx(1, abs=1e-4)
    assert pairwise_ms_ssim(different, 200, rng, CPU).value < 0.3


def test_sharpness_is_the_root_mean_square_of_the_laplacian():
    picture = noise(0)
    laplacian = scipy.ndimage.laplace(picture @ [0.2989, 0.587, 0.114])[1:-1, 1:-1]
    expected = np.sqrt(np.square(laplacian).mean())

    assert sharpness(np.stack([picture, picture])).value == pytest.approx(expected, rel=1e-4)


def test_the_inception_score_agrees_with_torch_fidelity(rng):
    logits = 3 * rng.standard_normal((4000, 20), np.float32)
    expected = isc_features_to_metric(torch.from_numpy(logits))["inception_score_mean"]

    assert inception_score(logits, rng).value == pytest.approx(expected, rel=0.005)


def test_cornia_names_the_file_that_it_lacks():
    with pytest.raises(ImpastoError, match="CSIQ_codebook_BS7"):
        Cornia(Path(), CPU)


def test_cornia_follows_its_steps_on_files_of_the_authors_layout(rng):
    codebook = rng.normal(size=(49, 6))
    mean = rng.normal(size=(1, 49))
    whitening = rng.normal(size=(49, 49))
    scaling = rng.normal(size=(12, 2))
    svr = SVR(kernel="linear").fit(rng.normal(size=(30, 12)), rng.normal(size=30))
    libsvm_model = {
        "Parameters": [3, 0, 3, 0, 0],
        "rho": -svr.intercept_,
        "sv_coef": svr.dual_coef_.T,
        "SVs": scipy.sparse.csc_array(svr.support_vectors_),
    }
    codebook_file, whitening_file, model_file = FILES
    scipy.io.savemat(codebook_file, {"codebook0": codebook})
    scipy.io.savemat(whitening_file, {"M": mean, "P": whitening})
    scipy.io.savemat(model_file, {"soft_model": libsvm_model, "soft_scale_param": scaling})

    grey = noise(0)[:12, :12, 0]
    patches = np.array([grey[y : y + 7, x : x + 7].ravel("F") for y in range(6) for x in range(6)], float)
    contrast = np.sqrt(patches.var(axis=1, ddof=1, keepdims=True) + 10)
    normalised = (patches - patches.mean(axis=1, keepdims=True)) / contrast
    responses = (normalised - mean) @ whitening @ (codebook / np.linalg.norm(codebook, axis=0))
    features = np.hstack([responses, -responses]).clip(0).max(axis=0)
    (expected,) = svr.predict([features * scaling[:, 0] + scaling[:, 1]])

    assert Cornia(Path(), CPU).score_picture(np.dstack([grey] * 3)) == pytest.approx(expected, rel=1e-3)
