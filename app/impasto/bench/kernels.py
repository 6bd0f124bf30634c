"""Measuring each kernel's error and speed beside its reference's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from impasto.bench.base import Bench, Row, scaled
from impasto.bench.timing import Work, bytes_per_second, interleaved
from impasto_core.errors import ImpastoError
from impasto_training.hardware import dtype_name
from impasto_training.ops import has_kernels, parity
from impasto_training.ops.native.build import KernelError
from impasto_training.ops.parity_cases import Case, convolution_case, layer_cases, warp_case


def parity_rows(bench: Bench) -> Iterator[Row]:
    """Run the self-check, and give its largest error. On a GPU it covers every number format by default."""
    if bench.device.type not in ("cpu", "cuda"):
        return
    covers_all = bench.on_gpu and not bench.settings.precisions
    for dtype in parity.TOLERANCES if covers_all else bench.dtypes():
        try:
            errors = parity.check(bench.device, dtype)
        except KernelError as error:
            advice = "`--part training` times the references all the same."
            raise ImpastoError(f"The kernels fail: {error}. {advice}") from None
        yield Row("parity", f"{len(errors)} kernels, {dtype_name(dtype)}", "error", {"tuned": max(errors.values())})


def speed_rows(bench: Bench) -> Iterator[Row]:
    """Time each kernel's forward and backward pass together."""
    device = bench.device
    dtype = bench.dtypes()[0]
    if not has_kernels(device, dtype):
        return

    def random(*shape: int) -> Tensor:
        values = torch.randn(shape, device=device)
        return values.contiguous(memory_format=torch.channels_last) if len(shape) == 4 else values

    batch = bench.settings.batch
    size = max(bench.settings.resolutions, default=256 if bench.on_gpu else 64)
    channels = 64 if bench.on_gpu else 32
    shape = (batch, channels, size, size)
    cases = [*layer_cases(shape, dtype, random), warp_case(batch, size, random)]
    if not bench.on_gpu:
        cases.append(convolution_case(shape, channels, random))
    for case in cases:
        yield Row("kernels", f"{case.name}, {size} px", "ms", scaled(_seconds_of(case, bench, dtype), 1000))


def _seconds_of(case: Case, bench: Bench, dtype: torch.dtype) -> dict[str, float]:
    """Time a case. Its floor is the time that it takes to move every input and output once in each pass."""
    tensors = {name: tensor.detach().requires_grad_() for name, tensor in case.tensors_on(bench.device, dtype).items()}
    # The outputs stand in for their own gradients.
    outputs = [output.detach() for output in parity.outputs_of(case.kernel, tensors)]
    works: dict[str, Work] = {"tuned": partial(_both_passes, case.kernel, tensors, outputs)}
    if bench.settings.plain:
        works["plain"] = partial(_both_passes, case.reference, tensors, outputs)
    for work in works.values():
        work()

    seconds = interleaved(works, bench.device, bench.settings.rounds, shortest_seconds=0.02)
    bytes_moved = 2 * sum(tensor.nbytes for tensor in (*tensors.values(), *outputs))
    return seconds | {"floor": bytes_moved / bytes_per_second(bench.device)}


def _both_passes(operator: Callable[..., Any], tensors: dict[str, Tensor], gradients: list[Tensor]) -> None:
    # Training needs no gradient of the noise.
    inputs = [tensor for name, tensor in tensors.items() if name != "noise"]
    torch.autograd.grad(parity.outputs_of(operator, tensors), inputs, gradients, allow_unused=True)
