"""The inputs on which each kernel is compared with its reference, in the self-check and in `impasto bench`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from impasto_training.ops import conv, fused, reference, registered, warp
from impasto_training.ops.filters import BINOMIAL, FirAxis, binomial_blur
from impasto_training.ops.layer_spec import BLUR_FIRST, BLUR_LAST, FROM_RGB, STYLED, TO_RGB, LayerOperands, LayerSpec

# Takes the sizes of a tensor, and returns one with random values.
RandomTensor = Callable[..., Tensor]


@dataclass(frozen=True)
class Case:
    """A kernel and its reference, and the tensors that both take as keyword arguments."""

    name: str
    kernel: Callable[..., Any]
    reference: Callable[..., Any]
    tensors: dict[str, Tensor]
    activations: tuple[str, ...]  # The tensors that take the number format under test. The others stay float32.

    def tensors_on(self, device: torch.device, dtype: torch.dtype) -> dict[str, Tensor]:
        """Return the tensors as a network that computes in `dtype` would hold them."""
        return {
            name: tensor.to(device, dtype if name in self.activations else tensor.dtype)
            for name, tensor in self.tensors.items()
        }


def layer_cases(shape: tuple[int, int, int, int], dtype: torch.dtype, random: RandomTensor) -> Iterator[Case]:
    """Yield a case for each use of the layer and filter kernels, on activations of `shape`, whose sides are even."""
    batch, channels, height, width = shape
    x = random(*shape)
    bias = random(channels)
    scale = random(batch, channels)
    noise = random(batch, 1, height, width)
    strength = random()
    style = {"bias": bias, "scale": scale, "noise": noise, "strength": strength}
    restyle = {**style, "next_scale": random(batch, channels)}

    yield _bias_act_case("bias_act", {"x": x, **style}, slope=0.2, gain=1.5)
    shared_noise = {"x": x, "bias": bias, "noise": noise[:1], "strength": strength}
    yield _bias_act_case("bias_act, clamped", shared_noise, slope=0.2, clamp=1.0)

    yield _fir_case("blur", {"x": x}, binomial_blur(pad=2).vertical)
    yield _fir_case("downsample", {"x": x}, FirAxis(taps=4, down=2, pad_before=1, pad_after=1))
    smaller = random(batch, channels, height // 2, width // 2)
    yield _fir_case("upsample and add", {"x": smaller, "addend": x}, FirAxis(taps=4, up=2, pad_before=2, pad_after=1))

    spec = partial(LayerSpec, slope=0.2, gain=1.5, input_gain=0.5)
    yield _layer_case("activate and add", spec(clamp=1.0), x=x, bias=bias, residual=random(*shape))
    yield _layer_case("activate and blur", spec(BLUR_LAST, pad=2), x=x, bias=bias)
    yield _layer_case("restyle", spec(STYLED), x=x, **restyle)
    # The blur of whole numbers is exact in every number format.
    larger = random(batch, channels, height + 1, width + 1).round()
    yield _layer_case("blur and restyle", spec(STYLED | BLUR_FIRST, pad=1), x=larger, **restyle)
    yield _layer_case("restyle, to RGB", spec(STYLED | TO_RGB), x=x, **restyle, matrix=random(batch, 3, channels))
    picture = random(batch, 3, height, width)
    yield _layer_case("from RGB", spec(FROM_RGB, dtype=dtype), x=picture, bias=bias, matrix=random(1, 3, channels))


def _bias_act_case(name: str, tensors: dict[str, Tensor], **constants: Any) -> Case:
    kernel = partial(registered.bias_act, **constants)
    return Case(name, kernel, partial(reference.bias_act, **constants), tensors, activations=("x",))


def _fir_case(name: str, tensors: dict[str, Tensor], axis: FirAxis) -> Case:
    constants: dict[str, Any] = {"taps": BINOMIAL, "vertical": axis, "horizontal": axis}
    kernel = partial(registered.fir, **constants)
    return Case(name, kernel, partial(reference.fir, **constants), tensors, activations=("x", "addend"))


def _layer_case(name: str, spec: LayerSpec, **tensors: Tensor) -> Case:
    def operands_of(given: dict[str, Tensor]) -> LayerOperands:
        operands = LayerOperands(**given)
        # Noise that needs a gradient would send the layer around the fused kernel.
        return operands if operands.noise is None else operands._replace(noise=operands.noise.detach())

    def run_kernel(**given: Tensor) -> Any:
        return fused.layer_fused(operands_of(given), spec)

    def run_reference(**given: Tensor) -> Any:
        is_exact = given["x"].dtype == torch.float64
        return fused.layer_in_steps(operands_of(given), spec._replace(dtype=torch.float64) if is_exact else spec)

    activations = () if spec.features & FROM_RGB else ("x", "residual")
    return Case(name, run_kernel, run_reference, tensors, activations)


def warp_case(batch: int, size: int, random: RandomTensor) -> Case:
    """Return a case whose pictures turn, and shrink or grow. The first also moves past the edge of its reflections."""
    images = random(batch, 3, size, size)
    angle = torch.arange(batch) + 0.5
    zoom = torch.linspace(1.4, 0.7, batch)
    inverse = torch.eye(3).repeat(batch, 1, 1)
    inverse[:, 0, 0] = zoom * angle.cos()
    inverse[:, 0, 1] = zoom * -angle.sin()
    inverse[:, 1, 0] = zoom * angle.sin()
    inverse[:, 1, 1] = zoom * angle.cos()
    inverse[0, 0, 2] = 0.8 * size
    inverse = inverse.to(images.device)

    def run_kernel(images: Tensor) -> Tensor:
        return warp.warp_fused(images, inverse.to(images.device))

    def run_reference(images: Tensor) -> Tensor:
        return warp.warp_in_steps(images, inverse.to(images.device))

    return Case("warp", run_kernel, run_reference, {"images": images}, activations=())


def convolution_case(shape: tuple[int, int, int, int], outputs: int, random: RandomTensor) -> Case:
    """Return a case of Winograd's convolution on a CPU, whose reference is PyTorch's direct one."""
    inputs = shape[1]
    tensors = {"x": random(*shape), "weight": random(outputs, inputs, 3, 3) / 16}
    kernel = partial(conv.convolve, convolution=conv.Convolution(padding=1, uses_winograd=True))
    direct = partial(conv.convolve, convolution=conv.Convolution(padding=1))
    return Case("convolution", kernel, direct, tensors, activations=("x", "weight"))
