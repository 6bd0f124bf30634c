"""Checking the kernels against their twins: values, gradients and second derivatives."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from impasto_core.files import content_digest, digest
from impasto_training.ops import conv, fused, kernels, launch, reference, warp
from impasto_training.ops.build import KernelError
from impasto_training.ops.layer_spec import (
    BINOMIAL,
    BLUR_FIRST,
    BLUR_LAST,
    FROM_RGB,
    STYLED,
    TO_RGB,
    LayerOperands,
    LayerSpec,
)

TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2, torch.float16: 4e-3}
# Between them, these use every vector width of both launchers.
CHANNELS = (96, 64, 16, 8, 12, 3, 5)
Random = Callable[..., Tensor]


class Case(NamedTuple):
    """The tensors that `images` lists take the number format under test."""

    name: str
    kernel: Callable[..., Any]
    twin: Callable[..., Any]
    tensors: tuple[Tensor | None, ...]
    images: tuple[int, ...] = (0,)


def _step(name: str, label: str, tensors: tuple[Tensor | None, ...], *constants: Any) -> Case:
    def call(module: Any) -> Callable[..., Any]:
        if name == "fir":
            return lambda x, addend: module.fir(x, *constants, addend)
        return lambda *inputs: module.bias_act(*inputs, *constants)

    return Case(label, call(kernels), call(reference), tensors, (0, 1) if name == "fir" else (0,))


def _layer(label: str, operands: LayerOperands, form: LayerSpec) -> Case:
    def kernel(*tensors: Any) -> Any:
        noise = tensors[3] if tensors[3] is None else tensors[3].detach()
        return fused.at_once(LayerOperands(*tensors)._replace(noise=noise), form)

    def twin(*tensors: Any) -> Any:
        noise = tensors[3] if tensors[3] is None else tensors[3].detach()
        exact = form._replace(dtype=torch.float64) if tensors[0].dtype == torch.float64 else form
        return fused.in_steps(reference, LayerOperands(*tensors)._replace(noise=noise), exact)

    return Case(label, kernel, twin, operands, () if form.features & FROM_RGB else (0, 6))


def cases(shape: tuple[int, int, int, int], dtype: torch.dtype, random: Random) -> Iterator[Case]:
    """Each kernel, on activations of `shape`, which has an even height and width."""
    n, c, h, w = shape
    x, bias, scale, noise, strength = random(*shape), random(c), random(n, c), random(n, 1, h, w), random()
    styled, act = LayerOperands(x, bias, scale, noise, strength, random(n, c)), LayerSpec(0, 0.2, 1.5, math.inf, 0.5)
    yield _step("bias_act", "bias_act", (x, scale, noise, strength, bias), *act[1:4])
    yield _step("bias_act", "bias_act, clamped", (x, None, noise[:1], strength, bias), 0.2, 1.0, 1.0)
    yield _step("fir", "blur", (x, None), BINOMIAL, *[(4, 1, 1, 2, 2)] * 2)
    yield _step("fir", "downsample", (x, None), BINOMIAL, *[(4, 1, 2, 1, 1)] * 2)
    yield _step("fir", "upsample and add", (random(n, c, h // 2, w // 2), x), BINOMIAL, *[(4, 2, 1, 2, 1)] * 2)
    yield _layer("activate and add", LayerOperands(x, bias, residual=random(*shape)), act._replace(clamp=1.0))
    yield _layer("activate and blur", LayerOperands(x, bias), act._replace(features=BLUR_LAST, pad=2))
    yield _layer("restyle", styled, act._replace(features=STYLED))
    # The blur of whole numbers is exact in every format.
    larger = random(n, c, h + 1, w + 1).round()
    yield _layer("blur and restyle", styled._replace(x=larger), act._replace(features=STYLED | BLUR_FIRST, pad=1))
    yield _layer("restyle, to RGB", styled._replace(matrix=random(n, 3, c)), act._replace(features=STYLED | TO_RGB))
    picture = random(n, 3, h, w)
    yield _layer(
        "from RGB", LayerOperands(picture, bias, matrix=random(1, 3, c)), act._replace(features=FROM_RGB, dtype=dtype)
    )


def warp_case(n: int, size: int, random: Random) -> Case:
    """Pictures turn, and shrink or grow; the first also moves past the edge of its reflections."""
    pictures = random(n, 3, size, size)
    angle, zoom = torch.arange(n) + 0.5, torch.linspace(1.4, 0.7, n)
    inverse = torch.eye(3).repeat(n, 1, 1)
    inverse[:, :2, :2] = (zoom * torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()])).t().view(n, 2, 2)
    inverse[0, 0, 2] = 0.8 * size
    moved = inverse.to(pictures.device)

    def call(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
        return lambda x: function(x, moved.to(x.device))

    return Case("warp", call(warp.at_once), call(warp.in_steps), (pictures,), ())


def convolution_case(shape: tuple[int, int, int, int], outputs: int, random: Random) -> Case:
    kernel, twin = (partial(conv.convolve, geometry=conv.Geometry(1, 1, False, each)) for each in (True, False))
    return Case("convolution", kernel, twin, (random(*shape), random(outputs, shape[1], 3, 3) / 16), (0, 1))


def derivatives(operator: Callable[..., Any], tensors: tuple[Tensor | None, ...]) -> list[Tensor]:
    """The outputs; a function of them differentiated once; and the same differentiated twice."""
    tensors = tuple(each if each is None else each.detach().requires_grad_() for each in tensors)
    inputs = [each for each in tensors if each is not None]
    result = operator(*tensors)
    outputs = [y for y in (result if isinstance(result, tuple) else [result]) if y is not None]
    total = torch.stack([y.to(torch.promote_types(y.dtype, torch.float32)).square().sum() for y in outputs]).sum() / 64
    once = torch.autograd.grad(total, inputs, retain_graph=True, materialize_grads=True)
    first = torch.autograd.grad(total, inputs, create_graph=True, materialize_grads=True)
    # Scaled to about one, which float16 needs.
    sizes = [g.detach().abs().max().double().clamp_min(1) for g in first]
    penalty = torch.stack([(g.double() / size).square().sum() for g, size in zip(first, sizes, strict=True)]).sum()
    second = torch.autograd.grad(penalty, inputs, materialize_grads=True)
    return [each.detach().cpu().double() for each in (*outputs, *once, *first, *second)]


def relative_error(result: Tensor, reference: Tensor) -> float:
    return float((result - reference).abs().max() / reference.abs().max().clamp_min(1e-30))


def placed(case: Case, device: torch.device, dtype: torch.dtype) -> tuple[Tensor | None, ...]:
    return tuple(
        t if t is None else t.to(device, dtype if i in case.images else None) for i, t in enumerate(case.tensors)
    )


def error_of(case: Case, device: torch.device, dtype: torch.dtype) -> float:
    """The largest error of the kernel on `device`, against its twin on the CPU in float64. A NaN is infinite."""
    expected = derivatives(case.twin, tuple(t if t is None else t.cpu().double() for t in case.tensors))
    errors = list(map(relative_error, derivatives(case.kernel, placed(case, device, dtype)), expected))
    return math.inf if any(map(math.isnan, errors)) else max(errors)


def check(device: torch.device, dtype: torch.dtype) -> dict[str, float]:
    """Each kernel's largest relative error. Raises KernelError if one is beyond what rounding explains."""
    generator, errors = torch.Generator().manual_seed(0), dict[str, float]()

    def random(*shape: int) -> Tensor:
        # Odd multiples of 1/4 are exact in bfloat16, so that no value lands on the wrong side of a kink.
        return (torch.randint(-4, 4, shape, generator=generator) * 2 + 1) / 4

    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
        every = [case for c in CHANNELS for case in cases((2, c, 6 if c > 16 else 36, 10), dtype, random)]
        every += [warp_case(3, size, random) for size in (9, 10) if dtype == torch.float32]
        if device.type == "cpu" and not launch.on_gpu(torch.empty(0)):
            every += [convolution_case((5, a, 20, 12), b, random) for a, b in ((16, 32), (64, 48))]
        for case in every:
            error = error_of(case, device, dtype)
            if error > TOLERANCES[dtype]:
                shapes = [tuple(t.shape) for t in case.tensors if t is not None]
                raise KernelError(f"'{case.name}' in {dtype} on {shapes} is off its twin by {error:.2g}")
            errors[case.name] = max(error, errors.get(case.name, 0))
    return errors


def check_once(device: torch.device, dtype: torch.dtype) -> None:
    """As `check`, unless this very library and source have passed on such a device under this PyTorch."""
    library = launch.library_path(device, dtype)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    passed = library.with_suffix(f".{digest(name, torch.__version__, content_digest(Path(__file__).parent))}.passed")
    if passed.exists():
        launch.entry_point(library, "layer")
        return
    check(device, dtype)
    with suppress(OSError):
        passed.touch()
