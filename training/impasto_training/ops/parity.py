"""The self-check, which compares each kernel's values, gradients and second derivatives with its reference's."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from impasto_core.files import content_digest, digest
from impasto_training.ops.native import launch
from impasto_training.ops.native.build import KernelError
from impasto_training.ops.parity_cases import Case, convolution_case, layer_cases, warp_case

# The largest relative error that rounding explains.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2, torch.float16: 4e-3}
# Between them, these channel counts use every lane count of both launchers.
CHANNELS = (96, 64, 16, 8, 12, 3, 5)


def check_once(device: torch.device, dtype: torch.dtype) -> None:
    """Run `check`, unless this very library and this folder's code have passed on such a device and PyTorch."""
    library = launch.library_for(device, dtype).path
    device_name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    key = digest(device_name, torch.__version__, content_digest(Path(__file__).parent))
    passed = library.with_suffix(f".{key}.passed")
    if passed.exists():
        # A library that no longer loads must fail here, where the references can still take over.
        launch.entry_point(library, "layer_forward")
        return
    check(device, dtype)
    with suppress(OSError):  # A cache that is read-only only costs the check's time at each start.
        passed.touch()


def check(device: torch.device, dtype: torch.dtype) -> dict[str, float]:
    """Return each kernel's largest relative error. Raise KernelError if one is beyond its tolerance."""
    errors: dict[str, float] = {}
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        # A GPU's backward pass otherwise runs on a thread of autograd's, which frees its Python objects after the
        # call has returned. If the program ends by then, as `impasto doctor` does, that thread aborts the process.
        torch.autograd.set_multithreading_enabled(False),
    ):
        for case in _cases(device, dtype):
            error = error_of(case, device, dtype)
            if error > TOLERANCES[dtype]:
                shapes = [tuple(tensor.shape) for tensor in case.tensors.values()]
                raise KernelError(f"'{case.name}' in {dtype} on {shapes} is off its reference by {error:.2g}")
            errors[case.name] = max(error, errors.get(case.name, 0))
    return errors


def _cases(device: torch.device, dtype: torch.dtype) -> Iterator[Case]:
    rng = torch.Generator().manual_seed(0)

    def random(*shape: int) -> Tensor:
        # Odd multiples of 1/4 are exact in bfloat16, so that no value lands on the wrong side of a kink.
        return (torch.randint(-4, 4, shape, generator=rng) * 2 + 1) / 4

    for channels in CHANNELS:
        # The narrow tensors are tall enough to need several teams.
        height = 6 if channels > 16 else 36
        yield from layer_cases((2, channels, height, 10), dtype, random)
    if dtype == torch.float32:
        yield warp_case(batch=3, size=9, random=random)
        yield warp_case(batch=3, size=10, random=random)
    if not launch.on_gpu(torch.empty(0, device=device)):
        yield convolution_case((5, 16, 20, 12), outputs=32, random=random)
        yield convolution_case((5, 64, 20, 12), outputs=48, random=random)


def error_of(case: Case, device: torch.device, dtype: torch.dtype) -> float:
    """Return the kernel's largest error on `device`, against its reference in float64. A NaN counts as infinite."""
    # In float64 a filter is one tiny convolution for each channel. Every one of them would wait for all threads, and
    # on a large, busy machine those waits add up to minutes.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        exact_tensors = {name: tensor.cpu().double() for name, tensor in case.tensors.items()}
        expected = derivatives(case.reference, exact_tensors)
    found = derivatives(case.kernel, case.tensors_on(device, dtype))
    errors = [relative_error(result, exact) for result, exact in zip(found, expected, strict=True)]
    return math.inf if any(map(math.isnan, errors)) else max(errors)


@cache
def _thread_pools() -> ThreadpoolController:
    """Return the process's thread pools. Unlike `torch.set_num_threads`, limiting them leaves no lasting change."""
    return ThreadpoolController()


def derivatives(operator: Callable[..., Any], tensors: dict[str, Tensor]) -> list[Tensor]:
    """Return an operator's outputs, the gradients of a loss of them, and the gradients of a penalty on those.

    The first gradients come twice, because a backward pass that autograd records takes another path.
    """
    tensors = {name: tensor.detach().requires_grad_() for name, tensor in tensors.items()}
    inputs = list(tensors.values())
    outputs = outputs_of(operator, tensors)

    squares = [output.to(torch.promote_types(output.dtype, torch.float32)).square().sum() for output in outputs]
    loss = torch.stack(squares).sum() / 64
    gradients = torch.autograd.grad(loss, inputs, retain_graph=True, materialize_grads=True)
    recorded_gradients = torch.autograd.grad(loss, inputs, create_graph=True, materialize_grads=True)

    penalties = []
    for gradient in recorded_gradients:
        # Each gradient is scaled to about one, or float16 would overflow.
        largest = gradient.detach().abs().max().double().clamp_min(1)
        penalties.append((gradient.double() / largest).square().sum())
    second_gradients = torch.autograd.grad(torch.stack(penalties).sum(), inputs, materialize_grads=True)

    results = (*outputs, *gradients, *recorded_gradients, *second_gradients)
    return [result.detach().cpu().double() for result in results]


def outputs_of(operator: Callable[..., Any], tensors: dict[str, Tensor]) -> list[Tensor]:
    """Call an operator, and return the one or two tensors that it makes as a list."""
    result = operator(**tensors)
    outputs = result if isinstance(result, tuple) else (result,)
    return [output for output in outputs if output is not None]


def relative_error(result: Tensor, expected: Tensor) -> float:
    """Return the largest difference, as a share of the largest expected magnitude."""
    return float((result - expected).abs().max() / expected.abs().max().clamp_min(1e-30))
