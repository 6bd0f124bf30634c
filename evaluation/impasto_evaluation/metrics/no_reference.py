"""No-reference metrics: how varied and how sharp pictures are (Sage et al. 2018, supplement, section 2)."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.special import log_softmax
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_dataset.conditions import Indices
from impasto_dataset.fields import Floats
from impasto_dataset.images import Pixels
from impasto_evaluation.metrics.indexing import PictureSource, in_batches
from impasto_evaluation.score import Z_95, Score

# The constants of MS-SSIM (Wang et al. 2003), for levels from 0 to 255.
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
C1 = (0.01 * 255) ** 2
C2 = (0.03 * 255) ** 2
WINDOW_SIZE = 11
WINDOW_SIGMA = 1.5

GREY_WEIGHTS = np.array([0.2989, 0.587, 0.114], np.float32)
MID_GREY = 128
SPLITS = 10
MAX_GATHERED_BYTES = 4 << 30
GATHER_BATCH = 256
PIXELS_PER_BATCH = 1 << 18


def gather(pictures: PictureSource, numbers: Indices) -> Pixels:
    """Hold the pictures with the given numbers in memory, or refuse at once if they would not fit."""
    most = MAX_GATHERED_BYTES // pictures(numbers[:1]).nbytes
    if len(numbers) > most:
        raise ImpastoError(f"At this resolution, evaluate.looks.samples can be {most:,} at most.")
    return np.concatenate([pictures(batch) for batch in in_batches(numbers, GATHER_BATCH)])


def _gaussian_window(side: int) -> Tensor:
    """Return the matrix that filters one axis of a picture, without padding. A small picture gets a smaller window."""
    size = min(WINDOW_SIZE, side)
    sigma = WINDOW_SIGMA * size / WINDOW_SIZE
    offsets = torch.arange(size) - (size - 1) / 2
    taps = (-0.5 * (offsets / sigma).square()).softmax(dim=0)
    return torch.eye(side).unfold(1, size, 1) @ taps


def ms_ssim_terms(a: Tensor, b: Tensor) -> Tensor:
    """Return the five factors of MS-SSIM, as [N, 5], for pairs of pictures [N, 3, H, H] from 0 to 255.

    The four finer scales compare contrast and structure. The coarsest compares luminance too.
    """
    terms = []
    for scale in range(len(SCALE_WEIGHTS)):
        window = _gaussian_window(a.shape[2]).to(a)
        # Centring keeps the variances accurate in float32.
        x = a - MID_GREY
        y = b - MID_GREY
        mean_x, mean_y, mean_squares, mean_product = window.t() @ torch.stack([x, y, x * x + y * y, x * y]) @ window
        covariance = mean_product - mean_x * mean_y
        summed_variances = mean_squares - mean_x.square() - mean_y.square()
        similarity = (2 * covariance + C2) / (summed_variances + C2)

        if scale == len(SCALE_WEIGHTS) - 1:
            mean_a = mean_x + MID_GREY
            mean_b = mean_y + MID_GREY
            similarity *= (2 * mean_a * mean_b + C1) / (mean_a.square() + mean_b.square() + C1)
        terms.append(similarity.mean(dim=(1, 2, 3)))
        a = F.avg_pool2d(a, 2)
        b = F.avg_pool2d(b, 2)
    return torch.stack(terms, dim=1)


def pairwise_ms_ssim(pixels: Pixels, pairs: int, rng: np.random.Generator, device: torch.device) -> Score:
    """Return the MS-SSIM of random pairs of different pictures. A lower value means more diversity.

    The margin is the jackknife's, which leaves out a tenth of the pictures at a time.
    """
    count, side = pixels.shape[:2]
    first = rng.integers(count, size=pairs)
    second = (first + rng.integers(1, count, size=pairs)) % count

    def images(numbers: Indices) -> Tensor:
        return torch.from_numpy(pixels[numbers]).to(device).permute(0, 3, 1, 2).float()

    batches = in_batches(np.arange(pairs), max(1, PIXELS_PER_BATCH // side**2))
    parts = [ms_ssim_terms(images(first[batch]), images(second[batch])).cpu() for batch in batches]
    terms = torch.cat(parts).double().numpy()

    jackknife = []
    for left_out in range(SPLITS):
        is_kept = (first % SPLITS != left_out) & (second % SPLITS != left_out)
        jackknife.append(_combine_scales(terms[is_kept]))
    standard_error = float(np.std(jackknife)) * math.sqrt(SPLITS - 1)
    return Score(_combine_scales(terms), Z_95 * standard_error)


def _combine_scales(terms: NDArray) -> float:
    """Average each scale over the pairs before taking the weighted product, because many single terms are negative."""
    return float(np.prod(terms.mean(axis=0).clip(0) ** SCALE_WEIGHTS))


def sharpness(pixels: Pixels) -> Score:
    """Return the root mean square of the grey pictures' Laplacian, in levels of 255. Noise raises it too."""
    values = []
    for picture in pixels:
        grey = picture @ GREY_WEIGHTS
        neighbours = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
        laplacian = neighbours - 4 * grey[1:-1, 1:-1]
        values.append(np.sqrt(np.square(laplacian).mean()))
    return Score.of_mean(np.array(values))


def inception_score(logits: Floats, rng: np.random.Generator) -> Score:
    """Return the score of Salimans et al. (2016), exp E[KL(p(y | x), p(y))], averaged over ten random splits."""
    scores = []
    for rows in np.array_split(rng.permutation(len(logits)), min(SPLITS, len(logits) // 2)):
        log_p = log_softmax(logits[rows].astype(np.float64), axis=1)
        p = np.exp(log_p)
        log_marginal = np.log(p.mean(axis=0).clip(1e-300))
        divergences = (p * (log_p - log_marginal)).sum(axis=1)
        scores.append(np.exp(divergences.mean()))
    return Score.of_mean(np.array(scores))
