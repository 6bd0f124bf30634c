"""Inversion: finding the latent whose picture comes closest to a given one, by gradient descent on LPIPS."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor
from tqdm import trange

from impasto.latents import Latent, stack
from impasto.model import Model
from impasto.truncation import Truncation
from impasto_core.errors import ImpastoError
from impasto_dataset.images import Pixels, decode, decode_with_size, square_pixels
from impasto_dataset.schema import Conditions
from impasto_dataset.settings import Fit
from impasto_training.generator import Generator, batch_size, from_pixels, render
from impasto_training.pretrained.lpips import Lpips

InversionSpace = Literal["w", "w+", "p+"]
Picture = Image.Image | str | PathLike[str]

# This many random latents show how w is distributed. The search starts from the best of the first few.
SURVEYED_LATENTS = 4096
STARTING_CANDIDATES = 128
THUMBNAIL_SIDE = 8

# The schedule has the shape that Karras et al. give in "Analyzing and Improving the Image Quality of StyleGAN"
# (2020), appendix D. The shares are fractions of all steps.
LEARNING_RATE = 0.15
WARM_UP_SHARE = 0.05
COOL_DOWN_SHARE = 0.25
INITIAL_NOISE = 0.05
NOISE_SHARE = 0.75
PRIOR_WEIGHT = 0.005


def invert(
    model: Model,
    pictures: Sequence[Picture],
    space: InversionSpace = "p+",
    steps: int = 300,
    conditions: Conditions | None = None,
    fit: Fit = "stretch",
    vgg: Path | None = None,
    watch: Callable[[int, list[Latent]], None] | None = None,
) -> list[Latent]:
    """Return a latent for each picture, given as a PIL image or a path. Its `origin["lpips"]` says how close it came.

    The `space` `"w"` shares one vector among the layers, and `"w+"` frees each layer. `"p+"` frees them too, but holds
    them near the model's own latents, so that the result edits well (Zhu et al. 2020). `conditions` guide the first
    guess, `fit` says how a picture becomes square, and `vgg` is a local copy of VGG16's weights. A model that has
    learnt shapes gives a stretched picture its own shape back.

    `watch` is called with each step's number and the current latents of the pictures in hand. An exception from it
    ends the search.
    """
    if space not in get_args(InversionSpace) or steps < 1 or not pictures:
        raise ImpastoError("Give at least one picture, at least one step, and the space w, w+ or p+.")
    generator = model.generator
    targets = np.stack([picture_pixels(picture, generator.resolution, fit) for picture in pictures])

    survey = _survey(model, conditions)
    coordinates = _Coordinates(space, stack(survey).w[:, 0], generator.w_slope)
    starts = _nearest_latents(generator, survey[:STARTING_CANDIDATES], targets)
    if model.schema.aspect is not None:
        aspects = [picture_aspect(picture) if fit == "stretch" else 1 for picture in pictures]
        starts = [start.reshaped(aspect) for start, aspect in zip(starts, aspects, strict=True)]
    lpips = Lpips(generator.device, vgg)

    # Gradients take several times the memory of drawing.
    pictures_per_batch = max(1, batch_size(generator) // 4)
    results = []
    for first in range(0, len(pictures), pictures_per_batch):
        batch = slice(first, first + pictures_per_batch)
        images = from_pixels(targets[batch], generator.device)
        descent = _descend(generator, lpips, images, stack(starts[batch]).w, coordinates, steps)
        for step, (w, distances) in enumerate(descent):
            current = []
            for index, (picture, start) in enumerate(zip(pictures[batch], starts[batch], strict=True)):
                origin = _origin(picture, space, step, distances[index].item())
                current.append(replace(start, w=w[index], origin=origin))
            if watch:
                watch(step, current)
        results += current
    return results


def picture_pixels(picture: Picture, resolution: int, fit: Fit) -> Pixels:
    """Return a PIL image or a picture file as square sRGB pixels, the way that a dataset would store it."""
    if isinstance(picture, Image.Image):
        return square_pixels(picture.copy(), resolution, fit)
    path = Path(picture)
    data = path.read_bytes()
    try:
        return decode(data, resolution, fit)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise ImpastoError(f"{path.name} is not a whole JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF picture.") from None


def picture_aspect(picture: Picture) -> float:
    """Return the width over the height of a PIL image or a picture file, as a viewer shows it."""
    if isinstance(picture, Image.Image):
        width, height = ImageOps.exif_transpose(picture).size
    else:
        _, (width, height) = decode_with_size(Path(picture).read_bytes(), THUMBNAIL_SIDE, "stretch")
    return width / height


def _origin(picture: Picture, space: InversionSpace, step: int, distance: float) -> dict[str, object]:
    file_name = None if isinstance(picture, Image.Image) else Path(picture).name
    return {"edit": "inversion", "space": space, "steps": step, "file": file_name, "lpips": round(distance, 4)}


def _survey(model: Model, conditions: Conditions | None) -> list[Latent]:
    """Return a fixed sample of untruncated latents, with typical values for the fields that are not given."""
    generator = model.generator
    untruncated = Truncation(psi=1)
    z = generator.prior.sample(SURVEYED_LATENTS, torch.Generator().manual_seed(0)).to(generator.device)
    c = model.space.typical(SURVEYED_LATENTS, seed=0, conditions=conditions)
    w = model.space.map(z, c, untruncated)
    return [Latent(model.space, w[row], z[row], c[row], untruncated, origin={}) for row in range(len(w))]


def _nearest_latents(generator: Generator, candidates: list[Latent], targets: Pixels) -> list[Latent]:
    """Return, for each target, the candidate whose thumbnail is most like the target's."""
    candidate_pixels = render(generator, stack(candidates).w)
    distances = torch.cdist(_thumbnails(targets), _thumbnails(candidate_pixels))
    return [candidates[index] for index in distances.argmin(dim=1).tolist()]


def _thumbnails(pictures: Pixels) -> Tensor:
    """Shrink each picture to a flat vector. They are converted one by one, because floats take four times the room."""
    thumbnails = []
    for pixels in pictures:
        image = from_pixels(pixels[None], torch.device("cpu"))
        thumbnails.append(F.adaptive_avg_pool2d(image, THUMBNAIL_SIDE))
    return torch.cat(thumbnails).flatten(1)


class _Coordinates:
    """The coordinates v in which the search moves. They are fitted to a sample of w so that they have unit spread.

    For `p+`, v undoes the mapping network's last leaky ReLU, which leaves a nearly Gaussian cloud, and whitens that
    cloud (Zhu et al. 2020). For `w` and `w+`, v is w after centring and one common scale.
    """

    def __init__(self, space: InversionSpace, sample: Tensor, w_slope: float) -> None:
        self.space = space
        self.slope = w_slope if space == "p+" else 1.0
        p = F.leaky_relu(sample, 1 / self.slope)
        self.mean = p.mean(dim=0)
        if space == "p+":
            variances, axes = torch.linalg.eigh(p.T.cov())
            # The floor keeps the basis invertible where the cloud is flat.
            deviations = variances.clamp_min(1e-4 * variances.max()).sqrt()
            self.basis = (axes * deviations).T
        else:
            self.basis = torch.eye(len(self.mean)).to(p) * p.var(dim=0).mean().sqrt()

    def from_w(self, w: Tensor) -> Tensor:
        """Convert w [N, layers, width] to v. In the space `w`, v has one layer that stands for all."""
        if self.space == "w":
            w = w[:, :1]
        return (F.leaky_relu(w, 1 / self.slope) - self.mean) @ self.basis.inverse()

    def to_w(self, v: Tensor) -> Tensor:
        """Convert v back to w, keeping its number of layers."""
        return F.leaky_relu(v @ self.basis + self.mean, self.slope)


def _learning_rate(progress: float) -> float:
    """Return the rate at a `progress` from 0 to 1: a linear warm-up, a plateau, and a cosine cool-down."""
    warm_up = min(1, progress / WARM_UP_SHARE)
    remaining = min(1, (1 - progress) / COOL_DOWN_SHARE)
    cool_down = (1 - math.cos(math.pi * remaining)) / 2
    return LEARNING_RATE * warm_up * cool_down


def _noise_strength(progress: float) -> float:
    """Return the deviation of the noise that lets the search leave poor minima early on."""
    return INITIAL_NOISE * max(0, 1 - progress / NOISE_SHARE) ** 2


def _descend(
    generator: Generator, lpips: Lpips, targets: Tensor, start_w: Tensor, coordinates: _Coordinates, steps: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Run Adam on the latents, and yield their w and their LPIPS distances before each step and after the last."""
    v = coordinates.from_w(start_w).requires_grad_()
    target_features = lpips(targets)
    optimizer = torch.optim.Adam([v])
    rng = torch.Generator(v.device).manual_seed(0)

    for step in trange(steps, desc="Inverting", disable=None):
        progress = (step + 0.5) / steps
        optimizer.param_groups[0]["lr"] = _learning_rate(progress)
        # All pictures share the noise, so that a result does not depend on its batch.
        noise = _noise_strength(progress) * torch.randn(v.shape[1:], generator=rng, device=v.device)

        with torch.enable_grad():
            w = coordinates.to_w(v + noise).expand_as(start_w)
            images = generator.synthesize(w)
            # Pictures are clamped when they are written, so they are compared that way.
            clamped = images.clamp(-1, 1)
            perceptual = lpips.distance(lpips(clamped), target_features)
            # This gradient passes the clamp, so that a pixel that has wrongly left the range is pulled back.
            errors = images + (clamped - images).detach() - targets
            pixelwise = errors.square().mean(dim=(1, 2, 3))
            loss = perceptual + pixelwise
            if coordinates.space == "p+":
                loss = loss + PRIOR_WEIGHT * v.square().mean(dim=(1, 2))
            optimizer.zero_grad()
            loss.sum().backward()
        yield w.detach().contiguous(), perceptual.detach()
        optimizer.step()

    w = coordinates.to_w(v.detach()).expand_as(start_w).contiguous()
    images = generator.synthesize(w).clamp(-1, 1)
    yield w, lpips.distance(lpips(images), target_features)
