"""How varied and how sharp pictures are, without reference to real ones (Sage et al. 2018, supplement, section 2)."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_dataset.conditions import Indices
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Floats
from impasto_evaluation.metrics.distances import Z_95, Score

SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
GREY = np.array([0.2989, 0.587, 0.114], np.float32)
SPLITS, MAX_BYTES, BATCH_PIXELS = 10, 4 << 30, 1 << 18


def gather(pictures: Callable[[Indices], Pixels], numbers: Indices) -> Pixels:
    if len(numbers) > (most := MAX_BYTES // pictures(numbers[:1]).nbytes):
        raise ImpastoError(f"At this resolution, evaluate.looks.samples can be {most:,} at most.")
    return np.concatenate([pictures(part) for part in np.array_split(numbers, -(-len(numbers) // 256))])


def mean_of(values: NDArray) -> Score:
    return Score(float(values.mean()), Z_95 * float(values.std(ddof=1)) / len(values) ** 0.5)


def _window(side: int) -> Tensor:
    """Valid Gaussian filtering along one axis, as a matrix. A small picture gets a smaller window."""
    size = min(11, side)
    taps = (-0.5 * ((torch.arange(size) - (size - 1) / 2) / (1.5 * size / 11)).square()).softmax(dim=0)
    return torch.eye(side).unfold(1, size, 1) @ taps


def ms_ssim_terms(a: Tensor, b: Tensor) -> Tensor:
    """Wang et al. 2003, for pairs [N, 3, H, H] from 0 to 255: contrast and structure at four scales, then SSIM."""
    terms = []
    for scale in range(len(SCALE_WEIGHTS)):
        window, x, y = _window(a.shape[2]).to(a), a - 128, b - 128
        mean_x, mean_y, squares, product = window.t() @ torch.stack([x, y, x * x + y * y, x * y]) @ window
        term = (2 * (product - mean_x * mean_y) + C2) / (squares - mean_x.square() - mean_y.square() + C2)
        if scale == len(SCALE_WEIGHTS) - 1:
            term *= (2 * (mean_x + 128) * (mean_y + 128) + C1) / (
                (mean_x + 128).square() + (mean_y + 128).square() + C1
            )
        terms.append(term.mean(dim=(1, 2, 3)))
        a, b = (torch.nn.functional.avg_pool2d(each, 2) for each in (a, b))
    return torch.stack(terms, dim=1)


def diversity(pixels: Pixels, pairs: int, rng: np.random.Generator, device: torch.device) -> Score:
    """MS-SSIM of random distinct pairs. Each scale is averaged before the product, as many single terms are negative.

    The interval is the jackknife's, leaving out a tenth of the pictures at a time.
    """
    first = rng.integers(len(pixels), size=pairs)
    second = (first + rng.integers(1, len(pixels), size=pairs)) % len(pixels)
    batches = np.array_split(
        np.stack([first, second]), -(-pairs // max(1, BATCH_PIXELS // pixels.shape[1] ** 2)), axis=1
    )
    found = [
        ms_ssim_terms(*torch.from_numpy(pixels[batch]).to(device).permute(0, 1, 4, 2, 3).float()).cpu()
        for batch in batches
    ]
    terms = torch.cat(found).double().numpy()

    def product(rows: NDArray) -> float:
        return float(np.prod(rows.mean(axis=0).clip(0) ** SCALE_WEIGHTS))

    without = [product(terms[(first % SPLITS != part) & (second % SPLITS != part)]) for part in range(SPLITS)]
    return Score(product(terms), Z_95 * float(np.std(without)) * (SPLITS - 1) ** 0.5)


def sharpness(pixels: Pixels) -> Score:
    """The root mean square of the grey picture's four-neighbour Laplacian, in levels of 255. Noise raises it too."""
    greys = (picture @ GREY for picture in pixels)
    laplacians = (g[:-2, 1:-1] + g[2:, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:] - 4 * g[1:-1, 1:-1] for g in greys)
    return mean_of(np.array([np.sqrt(np.square(each).mean()) for each in laplacians]))


def inception_score(logits: Floats, rng: np.random.Generator) -> Score:
    """Salimans et al. 2016: exp E KL(p(y | x), p(y)), over ten random splits."""
    scores = []
    for rows in np.array_split(rng.permutation(len(logits)), min(SPLITS, len(logits) // 2)):
        log_p = log_softmax(logits[rows].astype(np.float64), axis=1)
        p = np.exp(log_p)
        scores.append(np.exp((p * (log_p - np.log(p.mean(axis=0).clip(1e-300)))).sum(axis=1).mean()))
    return mean_of(np.array(scores))
