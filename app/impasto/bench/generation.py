"""Timing generation, from z on the device to pixels on the host."""

from collections.abc import Iterator
from functools import partial

import torch

from impasto.bench import workloads
from impasto.bench.base import Bench, Row
from impasto.bench.contenders import Contender, our_contenders, race, rows_by_dtype
from impasto.bench.timing import Work
from impasto_training.generator import Renderer
from impasto_training.models.stylegan import StyleGan


def generation_rows(bench: Bench) -> Iterator[Row]:
    """Time one batch of pictures from StyleGAN2's generator."""
    for resolution, batch in _sizes(bench):
        contenders = our_contenders(bench, partial(_set_up, resolution, batch, bench.device))
        if "generation" in bench.other:
            case = workloads.case_for_other(resolution, batch, bench.device)
            contenders.append(Contender("other", partial(bench.other["generation"], **case)))

        results = race(bench, contenders)
        operations = batch * workloads.convolution_operations(resolution).generator
        yield from rows_by_dtype(
            bench, "generation", f"{resolution} px, batch {batch}", "ms", results, 1000, operations
        )


def _sizes(bench: Bench) -> list[tuple[int, int]]:
    """Return the pairs of resolution and batch to time."""
    batch = bench.settings.batch
    if bench.settings.resolutions:
        return [(resolution, size) for resolution in bench.settings.resolutions for size in (batch, 1)]
    if bench.on_gpu:
        return [(512, batch), (512, 1)]
    return [(64, batch), (256, 4), (256, 1)]


def _set_up(resolution: int, batch: int, device: torch.device, dtype: torch.dtype) -> Work:
    schema = workloads.SCHEMA
    generator = StyleGan(workloads.compared_network(resolution, dtype), schema, resolution).to(device)
    generator.freeze(dtype)
    render = Renderer(generator)
    z = generator.prior.for_seeds(range(batch)).to(device)
    classes = torch.arange(batch) % schema.width
    c = torch.eye(schema.width, device=device)[classes]
    return lambda: render(generator.map(z, c))
