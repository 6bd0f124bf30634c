"""Directions that need no labels: the principal components of w (GANSpace, Härkönen et al. 2020)."""

from typing import Literal, get_args

import torch
from torch import Tensor

from impasto.directions import Direction
from impasto.model import Model
from impasto_core.errors import ImpastoError, suggest
from impasto_dataset.schema import Conditions

LayerGroup = Literal["coarse", "middle", "fine", "all"]

SAMPLED_LATENTS = 4096
# A strength of 1 moves this many standard deviations, so that -1 to 1 spans most of what the model draws.
DEVIATIONS_PER_STRENGTH = 2


def layer_groups(model: Model) -> list[LayerGroup]:
    """Return the groups of layers in which a model has sliders of their own.

    The coarse third of the layers holds the layout, the middle third the forms, and the fine third the colours. A
    generator with fewer than three layers has the single group `"all"`.
    """
    layer_count = len(model.stored.arrays["centre"])
    return ["coarse", "middle", "fine"] if layer_count >= 3 else ["all"]


def principal_directions(
    model: Model, conditions: Conditions | None = None, layers: LayerGroup = "all", count: int = 4
) -> list[Direction]:
    """Return the `count` directions in which w varies most under some conditions, the strongest first.

    Each moves only the group of `layers`, by two standard deviations at a strength of 1. The same arguments always
    give the same directions.
    """
    available: list[LayerGroup] = list(dict.fromkeys([*layer_groups(model), "all"]))
    if layers not in available:
        raise ImpastoError(f"This model has no group of layers '{layers}'. {suggest(layers, available)}")

    generator = model.generator
    z = generator.prior.sample(SAMPLED_LATENTS, torch.Generator().manual_seed(0)).to(generator.device)
    c = model.space.encode(conditions or {})
    w = generator.map(z, c[None])
    most = min(generator.prior.dimensions, w.shape[2])
    if not 1 <= count <= most:
        raise ImpastoError(f"This model has from 1 to {most} principal directions, not {count}.")

    moved_layers = _layer_indices(layers, w.shape[1])
    deviations = w[:, moved_layers].cpu()
    deviations -= deviations.mean(dim=0)
    scores = _principal_scores(deviations.mean(dim=1), count)

    # Regressing each layer on the scores gives its change for one standard deviation, even where layers differ.
    steps = torch.zeros(count, *w.shape[1:])
    steps[:, moved_layers] = torch.tensordot(scores.T, deviations, dims=1) / SAMPLED_LATENTS
    return [Direction(model=model.card.fingerprint, w=step.tolist()) for step in DEVIATIONS_PER_STRENGTH * steps]


def _layer_indices(group: LayerGroup, layer_count: int) -> Tensor:
    indices = torch.arange(layer_count)
    if group == "all":
        return indices
    thirds = indices.tensor_split(3)
    return thirds[get_args(LayerGroup).index(group)]


def _principal_scores(points: Tensor, count: int) -> Tensor:
    """Return the coordinates, [N, count] with unit variance, of centred points along their principal axes."""
    _, axes = torch.linalg.eigh(points.double().T.cov())
    strongest_axes = axes.flip(1)[:, :count].float()
    # An axis has no sign of its own. Making its largest element positive gives the same one on every machine.
    largest_elements = strongest_axes.gather(0, strongest_axes.abs().argmax(dim=0, keepdim=True))
    scores = points @ (strongest_axes * largest_elements.sign())
    return scores / scores.std(dim=0, correction=0).clamp_min(1e-12)
