"""Timing whole training steps: the published recipe beside other implementations, and the default recipe beside it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from impasto.bench import workloads
from impasto.bench.base import Bench, Row
from impasto.bench.contenders import Contender, our_contenders, race, row_of, rows_by_dtype
from impasto_dataset.dataset import Dataset
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.hardware import dtype_name
from impasto_training.recipes import make_recipe, parse_settings
from impasto_training.recipes.stylegan import PATH_LENGTH_INTERVAL, R1_INTERVAL

PUBLISHED_RECIPE = "stylegan2-ada"
# This many steps hold each lazy regulariser in its true share.
CYCLE = R1_INTERVAL


def training_rows(bench: Bench) -> Iterator[Row]:
    """Time StyleGAN2-ADA as published, with both lazy regularisers and all augmentation."""
    batch = bench.settings.batch
    usual_resolutions = (256, 512) if bench.on_gpu else (64,)
    for resolution in bench.settings.resolutions or usual_resolutions:
        dataset = workloads.random_dataset(resolution)
        contenders = our_contenders(bench, partial(published_step, dataset, batch, bench.device))
        if "training" in bench.other:
            case = workloads.case_for_other(resolution, batch, bench.device)
            contenders.append(Contender("other", partial(bench.other["training"], **case)))

        results = race(bench, contenders, CYCLE)
        name = f"{resolution} px, batch {batch}"
        operations = batch * _operations_per_picture(resolution)
        yield from rows_by_dtype(bench, "training", name, "s/kimg", results, 1000 / batch, operations)


def recipe_rows(bench: Bench) -> Iterator[Row]:
    """Time the default recipe beside the published one. Each has its own defaults, and both have the same batch."""
    batch = bench.settings.batch
    dtype = bench.dtypes()[0]
    usual_resolutions = (256,) if bench.on_gpu else (32,)
    for resolution in bench.settings.resolutions or usual_resolutions:
        dataset = workloads.random_dataset(resolution)
        shared = {"batch": batch, "precision": dtype_name(dtype)}
        contenders = [
            Contender("published", partial(step_of, shared | {"recipe": PUBLISHED_RECIPE}, dataset, bench.device)),
            Contender("default", partial(step_of, shared, dataset, bench.device)),
        ]
        results = race(bench, contenders, CYCLE)
        name = f"{resolution} px, batch {batch}, {dtype_name(dtype)}"
        yield row_of("recipes", name, "s/kimg", results, 1000 / batch)


def published_step(dataset: Dataset, batch: int, device: torch.device, dtype: torch.dtype) -> Callable[[int], object]:
    """Return the training step that is compared with other implementations."""
    settings = {
        "recipe": PUBLISHED_RECIPE,
        "batch": batch,
        "precision": dtype_name(dtype),
        "network": workloads.compared_network(dataset.resolution, dtype),
        # The probability is steered as usual, but so slowly that it stays where it is.
        "ada": {"p": workloads.AUGMENTATION_P, "speed_kimg": 1e9},
    }
    return step_of(settings, dataset, device)


def step_of(settings: dict[str, Any], dataset: Dataset, device: torch.device) -> Callable[[int], object]:
    """Set up training with the keys of a `train` section, and return the function that runs a step by its number."""
    recipe = make_recipe(parse_settings(settings), dataset, device)
    recipe.prepare(dataset)
    return Loop(recipe, Batches(dataset, recipe.schema, recipe.settings, device)).step


def _operations_per_picture(resolution: int) -> float:
    """Count a step's convolutions for each real picture. A gradient, of inputs or of weights, costs a forward pass."""
    generator, discriminator = workloads.convolution_operations(resolution)
    generator_phase = 3 * generator + 2 * discriminator
    discriminator_phase = generator + 2 * 3 * discriminator  # It judges a real and a generated picture.
    # A gradient penalty takes twice the passes of an ordinary loss. Path length uses only half of the batch.
    path_length_phase = 6 * generator / 2
    r1_phase = 6 * discriminator
    return generator_phase + discriminator_phase + path_length_phase / PATH_LENGTH_INTERVAL + r1_phase / R1_INTERVAL
