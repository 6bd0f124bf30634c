"""Each kernel's error and speed beside its twin's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from impasto.bench.settings import BenchSettings
from impasto.bench.timing import Row, Work, bytes_per_second, interleaved
from impasto_core.errors import ImpastoError
from impasto_training.hardware import choose_dtype
from impasto_training.ops import has_kernels, parity
from impasto_training.ops.native.build import KernelError
from impasto_training.settings import Precision


def dtypes(settings: BenchSettings, device: torch.device) -> list[torch.dtype]:
    """By default the one that training would use, and on a CPU float32 as well."""
    usual: list[Precision] = ["auto", "float32"] if device.type == "cpu" else ["auto"]
    names: Sequence[Precision] = settings.precisions or usual
    return list(dict.fromkeys(choose_dtype(name, device) for name in names))


def short(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def parity_rows(settings: BenchSettings, device: torch.device, other: object) -> Iterator[Row]:
    every = list(parity.TOLERANCES) if device.type == "cuda" and not settings.precisions else dtypes(settings, device)
    for dtype in every if device.type in ("cpu", "cuda") else ():
        try:
            errors = parity.check(device, dtype)
        except KernelError as error:
            raise ImpastoError(f"The kernels fail: {error}. `--part training` times the twins all the same.") from None
        yield Row("parity", f"{len(errors)} kernels, {short(dtype)}", "error", {"tuned": max(errors.values())})


def speed_rows(settings: BenchSettings, device: torch.device, other: object) -> Iterator[Row]:
    """Forward and backward. The floor is the time to read every input and write every output, in both passes."""
    dtype, size = dtypes(settings, device)[0], max(settings.resolutions or [256 if device.type == "cuda" else 64])
    if not has_kernels(device, dtype):
        return

    def random(*shape: int) -> Tensor:
        values = torch.randn(shape, device=device)
        return values.contiguous(memory_format=torch.channels_last) if len(shape) == 4 else values

    shape = (settings.batch, 64 if device.type == "cuda" else 32, size, size)
    cases = [*parity.cases(shape, dtype, random), parity.warp_case(settings.batch, size, random)]
    for case in cases + ([parity.convolution_case(shape, shape[1], random)] if device.type == "cpu" else []):
        tensors = tuple(t if t is None else t.detach().requires_grad_() for t in parity.placed(case, device, dtype))
        inputs, outputs = [t for t in tensors if t is not None], [y.detach() for y in _outputs(case.kernel, tensors)]
        paths = {"tuned": case.kernel} | ({"plain": case.twin} if settings.plain else {})
        works: dict[str, Work] = {path: partial(_both_passes, run, tensors, outputs) for path, run in paths.items()}
        for work in works.values():
            work()
        found = interleaved(works, device, settings.rounds, 0.02)
        found["floor"] = 2 * sum(t.nbytes for t in (*inputs, *outputs)) / bytes_per_second(device)
        yield Row("kernels", f"{case.name}, {size} px", "ms", {path: 1000 * each for path, each in found.items()})


def _outputs(run: Callable[..., Any], tensors: tuple[Tensor | None, ...]) -> list[Tensor]:
    result = run(*tensors)
    return [y for y in (result if isinstance(result, tuple) else [result]) if y is not None]


def _both_passes(run: Callable[..., Any], tensors: tuple[Tensor | None, ...], gradients: list[Tensor]) -> None:
    inputs = [t for t in tensors if t is not None and t.shape[1:2] != (1,)]  # Training needs no gradient of noise.
    torch.autograd.grad(_outputs(run, tensors), inputs, gradients, allow_unused=True)
