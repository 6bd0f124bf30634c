"""Pivotal tuning (Roich et al. 2021): a copy of a model that draws the user's own pictures faithfully.

Inversion finds a latent, the pivot, that edits well but only resembles the picture. Tuning then adjusts the synthesis
network until the pivot gives the picture itself. The mapping network stays as it is, so edits and directions keep
their meaning.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import trange

from impasto.boards import save_pictures
from impasto.directions import Direction, saved_directions
from impasto.inversion import Picture, invert, picture_pixels
from impasto.latents import Latent, shared_space, stack
from impasto.model import Model
from impasto.output.scaling import NATURAL
from impasto.truncation import Truncation
from impasto_core.errors import ImpastoError
from impasto_core.outputs import check_parents
from impasto_dataset.settings import Fit
from impasto_training.generator import batch_size, from_pixels, to_pixels
from impasto_training.models.base import GeneratorNetwork
from impasto_training.pretrained.lpips import Lpips
from impasto_training.storage.model_files import GENERATOR, MODEL, SAMPLING, WarmStart, write_model
from impasto_training.storage.sharing import shareable_sampling
from impasto_training.threads import fit_threads

# Each tensor's learning rate is this share of its root mean square, which suits weights of any scale.
RELATIVE_RATE = 0.03
MIN_WEIGHT_SCALE = 0.01
# The locality term holds the generator still at latents that lie this share of the way from a pivot to a random one.
LOCALITY_DISTANCE = 0.75
LOCALITY_WEIGHT = 0.1


@dataclass(frozen=True)
class Tuned:
    """The result of `tune`: the new `model`, each picture's latent in it, and the `paths` of those latents' PNGs.

    A latent's `origin["lpips"]` says how close it comes to its picture, and `origin["lpips_before"]` how close it came
    before the tuning.
    """

    model: Model
    latents: list[Latent]
    paths: list[Path]


def tune(
    model: Model,
    pictures: Sequence[Picture],
    out: str | PathLike[str],
    steps: int = 350,
    pivots: Sequence[Latent] | None = None,
    fit: Fit = "stretch",
    vgg: Path | None = None,
    watch: Callable[[int, list[Image.Image]], None] | None = None,
) -> Tuned:
    """Tune a copy of a model to some pictures, and store it in the new folder `out`.

    `pivots` are the pictures' latents from `impasto.inversion.invert`, which is called if they are not given. `fit`
    and `vgg` are as for that function. The tuned pictures are written to `OUT.favourites/`, and the model's saved
    directions are copied to `OUT.directions/`.

    `watch` is called with each step's number and the current state of the pictures in hand. An exception from it ends
    the tuning and stores nothing.
    """
    folder = Path(out)
    check_new_folder(folder)
    if steps < 1 or not pictures or (pivots is not None and len(pivots) != len(pictures)):
        raise ImpastoError("Give at least one picture and one step, and a pivot for each picture or for none.")
    if pivots is None:
        pivots = invert(model, pictures, fit=fit, vgg=vgg)
    if shared_space(pivots).card.fingerprint != model.card.fingerprint:
        raise ImpastoError("The pivots are from another model. Invert the pictures with this one.")

    device = model.generator.device
    pixels = np.stack([picture_pixels(picture, model.generator.resolution, fit) for picture in pictures])
    targets = from_pixels(pixels, device)
    lpips = Lpips(device, vgg)
    generator = _trainable_copy(model)
    for step, (indices, images) in enumerate(_optimise(generator, model, lpips, stack(pivots).w, targets, steps)):
        if watch:
            squares = map(Image.fromarray, to_pixels(images))
            watch(step, [NATURAL.apply(square, pivots[index]) for square, index in zip(squares, indices, strict=True)])

    tuned = _store(generator, model, folder)
    latents = []
    for pivot, target in zip(pivots, targets, strict=True):
        origin = {
            "edit": "pivotal tuning",
            "file": pivot.origin.get("file"),
            "lpips_before": _distance(model, lpips, pivot.w, target),
            "lpips": _distance(tuned, lpips, pivot.w, target),
        }
        latents.append(replace(pivot, space=tuned.space, origin=origin))
    paths = [tuned.beside("favourites") / name for name in _file_names(pictures)]
    save_pictures(tuned, zip(paths, latents, strict=True))
    return Tuned(tuned, latents, paths)


def check_new_folder(folder: Path) -> None:
    """Raise an ImpastoError unless a tuned model may be written to `folder`. It never replaces anything."""
    check_parents(folder)
    directions = folder.with_name(f"{folder.name}.directions") if folder.name else folder
    for path in (folder, directions):
        if path.exists():
            raise ImpastoError(f"{path} already exists. A tuned model needs a new name, so choose another.")


def _trainable_copy(model: Model) -> GeneratorNetwork:
    """Return a float32 copy of a model's generator whose weights can change. Batch norm keeps its statistics."""
    with torch.random.fork_rng([]):
        generator = model.card.settings.make_generator(model.schema, model.card.resolution)
    generator.load_state_dict(model.stored.generator.state_dict())
    return generator.to(model.generator.device).eval()


def _optimise(
    generator: GeneratorNetwork, original: Model, lpips: Lpips, pivot_w: Tensor, targets: Tensor, steps: int
) -> Iterator[tuple[list[int], Tensor]]:
    """Run Adam on the generator's weights. After each step, yield which pictures it saw and how it drew them."""
    groups = []
    for parameter in generator.parameters():
        scale = max(MIN_WEIGHT_SCALE, parameter.detach().square().mean().sqrt().item())
        groups.append({"params": [parameter], "lr": RELATIVE_RATE * scale})
    optimizer = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    z = generator.prior.sample(steps, torch.Generator().manual_seed(0)).to(generator.device)
    c = original.space.typical(steps, seed=0)
    # Gradients take several times the memory of drawing.
    batches = cycle(torch.arange(len(targets)).split(max(1, batch_size(generator) // 4)))

    for step in trange(steps, desc="Tuning", disable=None):
        fit_threads()
        indices = next(batches).tolist()
        random_w = original.space.map(z[step, None], c[step, None], Truncation(psi=1))
        nearby_w = pivot_w[step % len(pivot_w)].lerp(random_w, LOCALITY_DISTANCE)
        w = torch.cat([pivot_w[indices], nearby_w])
        # The pivots should give the pictures, and the nearby latent what the original generator gives.
        wanted = torch.cat([targets[indices], original.generator.synthesize(nearby_w)])

        with torch.enable_grad():
            images = generator.synthesize(w)
            errors = lpips.distance(lpips(images), lpips(wanted)) + (images - wanted).square().mean(dim=(1, 2, 3))
            reconstruction = errors[:-1].mean()
            locality = errors[-1]
            loss = reconstruction + LOCALITY_WEIGHT * locality
            optimizer.zero_grad()
            loss.backward()
        optimizer.step()
        schedule.step()
        yield indices, images[:-1].detach()


def _store(generator: GeneratorNetwork, original: Model, folder: Path) -> Model:
    """Write the tuned generator as a model without a discriminator, give it the original's directions, and load it."""
    card = original.card
    sampling, tags = shareable_sampling(original.stored.folder, card)
    check_new_folder(folder)
    with MODEL.claim(folder):
        write_model(
            folder,
            {GENERATOR: generator.state_dict(), SAMPLING: sampling},
            card.condition_schema,
            resolution=card.resolution,
            synthetic=card.synthetic,
            dataset_fingerprint=card.dataset_fingerprint,
            images_seen=card.images_seen,
            settings=card.settings,
            tags=tags,
            warm_starts=[*card.warm_starts, WarmStart(reason="pivotal tuning", model=card.fingerprint)],
        )

    tuned = Model(folder, str(generator.device))
    for name in saved_directions(original):
        direction = Direction.load(original, name)
        direction.model_copy(update={"model": tuned.card.fingerprint}).save(tuned, name)
    return tuned


def _distance(model: Model, lpips: Lpips, w: Tensor, target: Tensor) -> float:
    """Return the LPIPS between the picture that a model draws for w and a target image."""
    image = model.generator.synthesize(w[None]).clamp(-1, 1)
    return round(lpips.distance(lpips(image), lpips(target[None])).item(), 4)


def _file_names(pictures: Sequence[Picture]) -> list[str]:
    """Return a PNG's name for each picture: that of its file, with a number where two would be alike."""
    names = []
    seen: Counter[str] = Counter()
    for picture in pictures:
        stem = "picture" if isinstance(picture, Image.Image) else Path(picture).stem
        seen[stem.casefold()] += 1
        count = seen[stem.casefold()]
        names.append(f"{stem}.png" if count == 1 else f"{stem} ({count}).png")
    return names
