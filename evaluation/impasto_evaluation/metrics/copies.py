"""Memorisation: each sample's nearest training pictures by LPIPS (Dobler et al. 2022, section 6.2)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image

from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats
from impasto_dataset.images import Pixels
from impasto_dataset.sheets import sheet
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.indexing import PictureSource, random_subset
from impasto_evaluation.score import Score
from impasto_evaluation.settings import CopySettings
from impasto_training.generator import from_pixels
from impasto_training.pretrained.lpips import Lpips

# LPIPS is slow, so a sample is compared only with this many training pictures, those with the most similar features.
SHORTLIST = 8
SHOWN_SAMPLES = 20
SHOWN_NEIGHBOURS = 4


@dataclass(frozen=True)
class Neighbours:
    """The training pictures nearest to each sample. Both arrays are [samples, SHORTLIST], with the nearest first."""

    items: NDArray[np.int64]
    distances: NDArray[np.float32]

    def near_copy_rate(self, threshold: float) -> Score:
        """Return the share of samples that lie within `threshold` LPIPS of a training picture."""
        closest = self.distances[:, 0]
        rate = Score.of_share(closest < threshold)
        return rate.with_details(generated=len(closest), median_lpips=float(np.median(closest)))


class CopySearch:
    """Looks for copies of the pictures in `training` among some of a generator's samples."""

    def __init__(self, training: Dataset, settings: CopySettings, extractor: Extractor, seed: int) -> None:
        self._training = training
        self._settings = settings
        self._seed = seed
        self._device = extractor.device
        self._lpips = Lpips(extractor.device, Path(settings.vgg) if settings.vgg else None)
        self._training_features = extractor.of_dataset(training)

    def __call__(self, pictures: PictureSource, features: Floats) -> tuple[Score, Image.Image]:
        """Return the near-copy rate of the samples that have these features, and a sheet of the closest ones."""
        numbers = random_subset(len(features), self._settings.samples, np.random.default_rng(self._seed))
        pixels = pictures(numbers)
        found = nearest(pixels, features[numbers], self._training, self._training_features, self._lpips, self._device)
        return found.near_copy_rate(self._settings.threshold), neighbour_sheet(pixels, found, self._training)


def most_similar(features: Floats, real: Floats) -> torch.Tensor:
    """Return the rows of `real` with the highest cosine similarity to each of `features`, as [samples, SHORTLIST]."""
    queries = F.normalize(torch.from_numpy(features))
    candidates = torch.from_numpy(real)
    # Dividing afterwards spares a normalised copy of all the real features.
    similarity = queries @ candidates.T / candidates.norm(dim=1)
    return similarity.topk(min(SHORTLIST, len(real))).indices


@torch.no_grad()
def nearest(
    pixels: Pixels, features: Floats, dataset: Dataset, real: Floats, lpips: Lpips, device: torch.device
) -> Neighbours:
    """Find the pictures of `dataset` that are nearest to each of `pixels`. A mirrored copy counts as a copy.

    `features` belong to `pixels`, and `real` to the dataset.
    """
    shortlists = most_similar(features, real)
    distances = []
    for picture, items in zip(pixels, shortlists, strict=True):
        image = from_pixels(picture[None], device)
        candidates = lpips(from_pixels(dataset.images(items), device))
        direct = lpips.distance(lpips(image), candidates)
        mirrored = lpips.distance(lpips(image.flip(3)), candidates)
        distances.append(torch.minimum(direct, mirrored).cpu())
    ordered = torch.stack(distances).sort(dim=1)
    return Neighbours(items=shortlists.gather(1, ordered.indices).numpy(), distances=ordered.values.numpy())


def neighbour_sheet(pixels: Pixels, neighbours: Neighbours, dataset: Dataset) -> Image.Image:
    """Draw the samples that come closest to a training picture, each followed by its neighbours."""
    closest = neighbours.distances[:, 0]
    rows = []
    for sample in np.argsort(closest, kind="stable")[:SHOWN_SAMPLES]:
        training_pictures = dataset.images(neighbours.items[sample, :SHOWN_NEIGHBOURS])
        rows.append((f"LPIPS {closest[sample]:.3f}", np.concatenate([pixels[sample][None], training_pictures])))
    return sheet(rows, "A sample, then its nearest training pictures", dataset.manifest.synthetic, cell=96)
