"""Memorisation: each sample's nearest training pictures by LPIPS (Dobler et al. 2022, section 6.2)."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image

from impasto_dataset.dataset import Dataset
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Floats
from impasto_dataset.sheets import sheet
from impasto_training.generator import from_pixels
from impasto_training.pretrained.lpips import Lpips

SHORTLIST, SHOWN_ROWS, SHOWN_NEIGHBOURS = 8, 20, 4


@dataclass(frozen=True)
class Neighbours:
    """For each sample, items of the dataset and their LPIPS distances, [samples, SHORTLIST], nearest first."""

    items: NDArray[np.int64]
    distances: NDArray[np.float32]


def most_similar(features: Floats, real: Floats) -> torch.Tensor:
    """Items by the cosine of their features, [samples, SHORTLIST]."""
    similarity = F.normalize(torch.from_numpy(features)) @ torch.from_numpy(real).T / torch.from_numpy(real).norm(dim=1)
    return similarity.topk(min(SHORTLIST, len(real))).indices


@torch.no_grad()
def nearest(
    pixels: Pixels, features: Floats, dataset: Dataset, real: Floats, lpips: Lpips, device: torch.device
) -> Neighbours:
    """Only the items with the most similar features are compared. A mirrored copy counts as a copy."""
    shortlists = most_similar(features, real)
    distances = []
    for picture, items in zip(pixels, shortlists, strict=True):
        image, candidates = from_pixels(picture[None], device), lpips(from_pixels(dataset.images(items), device))
        distances.append(torch.minimum(*(lpips.distance(lpips(x), candidates) for x in (image, image.flip(3)))).cpu())
    ordered = torch.stack(distances).sort(dim=1)
    return Neighbours(shortlists.gather(1, ordered.indices).numpy(), ordered.values.numpy())


def neighbour_sheet(pixels: Pixels, neighbours: Neighbours, dataset: Dataset) -> Image.Image:
    """The samples that come closest to a training picture."""
    rows = [
        (
            f"LPIPS {neighbours.distances[i, 0]:.3f}",
            np.concatenate([pixels[i : i + 1], dataset.images(neighbours.items[i, :SHOWN_NEIGHBOURS])]),
        )
        for i in np.argsort(neighbours.distances[:, 0], kind="stable")[:SHOWN_ROWS]
    ]
    return sheet(rows, "A sample, then its nearest training pictures", dataset.manifest.synthetic, cell=96)
