"""Checking the kernels against their twins: values, gradients and second derivatives."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from impasto_training.ops import kernels, native, twins
from impasto_training.ops.build import KernelError

TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2}
# Between them, these use every vector width of both launchers.
CHANNELS = (64, 32, 16, 8, 4, 3, 5)
BINOMIAL = tuple(a * b / 64 for a in (1, 3, 3, 1) for b in (1, 3, 3, 1))


def cases(channels: int, random: Callable[..., Tensor]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Operator names with arguments; the first is the image."""
    x = random(2, channels, 17, 19)
    scale, strength, bias = random(2, channels), random(), random(channels)
    yield "bias_act", (x, scale, random(2, 1, 17, 19), strength, bias, 0.2, 1.5, math.inf)
    yield "bias_act", (x, None, random(1, 1, 17, 19), strength, bias, 0.2, 1.0, 1.0)
    yield "bias_act", (x, scale, None, None, None, 1.0, 1.0, math.inf)
    yield "fir", (x, BINOMIAL, (4, 1, 1, 2, 2), (4, 1, 1, 1, 2))
    yield "fir", (x, BINOMIAL, (4, 2, 1, 2, 1), (4, 2, 1, 2, 1))
    yield "fir", (x, (0.5, -1.0, 2.0, 0.25, 1.0, 3.0), (2, 1, 2, 0, 1), (3, 3, 2, -1, 2))


def derivatives(operator: Callable[..., Tensor], arguments: tuple[Any, ...]) -> list[Tensor]:
    """The output, and the first and second derivatives of a function of it."""
    arguments = tuple(a.detach().requires_grad_() if isinstance(a, Tensor) else a for a in arguments)
    inputs = [a for a in arguments if isinstance(a, Tensor)]
    y = operator(*arguments)
    first = torch.autograd.grad(y.square().sum(), inputs, create_graph=True)
    second = torch.autograd.grad(torch.stack([g.square().mean().double() for g in first]).sum(), inputs)
    return [result.detach().cpu().double() for result in (y, *first, *second)]


def relative_error(result: Tensor, reference: Tensor) -> float:
    return float((result - reference).abs().max() / reference.abs().max().clamp_min(1e-30))


def check(device: torch.device) -> None:
    """Raise KernelError unless the kernels on `device` agree with their twins on the CPU in float64."""
    generator = torch.Generator().manual_seed(0)

    def random(*shape: int) -> Tensor:
        # Odd multiples of 1/4 are exact in bfloat16, so that no value lands on the wrong side of a kink.
        return (torch.randint(-4, 4, shape, generator=generator) * 2 + 1) / 4

    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
        for channels in CHANNELS:
            for name, (x, *others) in cases(channels, random):
                exact = tuple(a.double() if isinstance(a, Tensor) else a for a in (x, *others))
                expected = derivatives(getattr(twins, name), exact)
                moved = [a.to(device) if isinstance(a, Tensor) else a for a in others]
                for dtype in native.DTYPES:
                    results = derivatives(getattr(kernels, name), (x.to(device, dtype), *moved))
                    errors = list(map(relative_error, results, expected))
                    if not all(error <= TOLERANCES[dtype] for error in errors):
                        raise KernelError(f"{name} on {channels} channels of {dtype} is off its twin by {errors}")
