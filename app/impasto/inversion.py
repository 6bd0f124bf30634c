"""Finding the latent of a picture, by gradient descent on LPIPS."""

import math
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from tqdm import trange

from impasto.latents import Latent
from impasto.model import Model
from impasto.truncation import Truncation
from impasto_core.errors import ImpastoError
from impasto_dataset.images import Pixels, decode, square_pixels
from impasto_dataset.schema import Conditions
from impasto_dataset.settings import Fit
from impasto_training.generator import batch_size, from_pixels, render
from impasto_training.pretrained.lpips import Lpips

InversionSpace = Literal["w", "w+", "p+"]
Picture = Image.Image | str | PathLike[str]
SURVEYED, CANDIDATES = 4096, 128
RATE, NOISE, NOISE_SHARE, PRIOR_WEIGHT = 0.15, 0.05, 0.75, 0.005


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
    """One latent for each picture; its `origin["lpips"]` says how close it came.

    `w` shares one vector among the layers and `w+` frees each. `p+` frees them too, but holds them near the
    model's own latents, so that the result edits well (Zhu et al. 2020). `conditions` guide the first guess.
    `watch` gets each step's number and the latents of the pictures in hand; an exception from it ends the search.
    """
    if space not in ("w", "w+", "p+") or steps < 1 or not pictures:
        raise ImpastoError("Give at least one picture, at least one step, and the space w, w+ or p+.")
    generator, untruncated = model.generator, Truncation(psi=1)
    targets = np.stack([picture_pixels(picture, generator.resolution, fit) for picture in pictures])
    z = generator.prior.sample(SURVEYED, torch.Generator().manual_seed(0)).to(generator.device)
    c = model.typical(SURVEYED, 0, conditions)
    w, lpips = model.mapped(z, c, untruncated), Lpips(generator.device, vgg)
    candidates, latents = _thumbnails(render(generator, w[:CANDIDATES])), []
    for first in range(0, len(pictures), size := max(1, batch_size(generator) // 4)):
        some = targets[first : first + size]
        starts = torch.cdist(_thumbnails(some), candidates).argmin(dim=1).tolist()
        names = [None if isinstance(each, Image.Image) else Path(each).name for each in pictures[first : first + size]]
        descent = _descend(model, lpips, from_pixels(some, generator.device), w[starts], w[:, 0], space, steps)
        for step, (found, distances) in enumerate(descent):
            origin = {"edit": "inversion", "space": space, "steps": step}
            current = [
                Latent(
                    model, one, z[start], c[start], untruncated, origin | {"file": name, "lpips": round(distance, 4)}
                )
                for name, start, one, distance in zip(names, starts, found, distances.tolist(), strict=True)
            ]
            if watch:
                watch(step, current)
        latents += current
    return latents


def picture_pixels(picture: Picture, resolution: int, fit: Fit) -> Pixels:
    if isinstance(picture, Image.Image):
        return square_pixels(picture.copy(), resolution, fit)
    data = Path(picture).read_bytes()
    try:
        return decode(data, resolution, fit)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise ImpastoError(
            f"{Path(picture).name} is not a whole JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF picture."
        ) from None


def _thumbnails(pixels: Pixels) -> Tensor:
    small = [F.adaptive_avg_pool2d(from_pixels(one[None], torch.device("cpu")), 8) for one in pixels]
    return torch.cat(small).flatten(1)


def _coordinates(
    space: InversionSpace, population: Tensor, w_slope: float
) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
    """Maps from w to coordinates v of unit spread, and back, fitted to w of shape [n, width].

    P undoes the mapping's last leaky ReLU, which leaves a nearly Gaussian cloud, and whitens it (Zhu et al.).
    """
    slope = w_slope if space == "p+" else 1.0
    p = F.leaky_relu(population, 1 / slope)
    mean = p.mean(dim=0)
    if space == "p+":
        variances, axes = torch.linalg.eigh(p.T.cov())
        basis = (axes * variances.clamp_min(1e-4 * variances[-1]).sqrt()).T
    else:
        basis = torch.eye(len(mean)).to(p) * p.var(dim=0).mean().sqrt()
    inverse = basis.inverse()
    return lambda w: (F.leaky_relu(w, 1 / slope) - mean) @ inverse, lambda v: F.leaky_relu(v @ basis + mean, slope)


def _descend(
    model: Model, lpips: Lpips, targets: Tensor, start: Tensor, population: Tensor, space: InversionSpace, steps: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """w and its distances before each step and after the last.

    Adam, with noise on the latent that ramps down (Karras et al. 2020, "Analyzing", appendix D).
    """
    to_v, to_w = _coordinates(space, population, model.generator.w_slope)
    v = to_v(start[:, :1] if space == "w" else start).requires_grad_()
    wanted, optimizer, rng = lpips(targets), torch.optim.Adam([v]), torch.Generator(v.device).manual_seed(0)
    for step in trange(steps, desc="Inverting", disable=None):
        t = (step + 0.5) / steps
        optimizer.param_groups[0]["lr"] = RATE * min(1, t / 0.05) * (1 - math.cos(math.pi * min(1, 4 - 4 * t))) / 2
        # All pictures share the noise, so that a result does not depend on its batch.
        noise = torch.randn(v.shape[1:], generator=rng, device=v.device) * NOISE * max(0, 1 - t / NOISE_SHARE) ** 2
        with torch.enable_grad():
            images = model.generator.synthesize(w := to_w(v + noise).expand_as(start))
            distances = lpips.distance(lpips(images), wanted)
            loss = distances + (images - targets).square().mean(dim=(1, 2, 3))
            if space == "p+":
                loss = loss + PRIOR_WEIGHT * v.square().mean(dim=(1, 2))
            optimizer.zero_grad()
            loss.sum().backward()
        yield w.detach().contiguous(), distances.detach()
        optimizer.step()
    w = to_w(v.detach()).expand_as(start).contiguous()
    yield w, lpips.distance(lpips(model.generator.synthesize(w).clamp(-1, 1)), wanted)
