"""The styles and demodulations of all the generator's layers, in few launches.

Layer by layer, these small computations and their gradients are a third of a training step's launches. Here each step
is done once for all layers, on one flat tensor that holds their matrices [N, width] one after another.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.models.layers import Dense

DEMODULATION_EPSILON = 1e-8


class StyleLayer(NamedTuple):
    """An affine layer that makes a style, the row of w that it reads, and a gain for its result."""

    affine: Dense
    w_row: int
    gain: float = 1.0


class Modulation(NamedTuple):
    """Each layer's style [N, inputs], and each convolution's demodulation [N, outputs]."""

    styles: list[Tensor]
    demodulations: list[Tensor]


def modulate_each(layers: Sequence[StyleLayer], squares: Sequence[Tensor], w: Tensor) -> Modulation:
    """Compute the modulation layer by layer (Karras et al. 2020, "Analyzing", equation 3).

    The convolutions come first in `layers`. `squares` has a matrix [outputs, inputs] for each of them, which sums its
    squared weight over the taps. w is [N, rows, w_dim].
    """
    rows = w.unbind(1)
    styles = [layer.affine(rows[layer.w_row], layer.gain) for layer in layers]
    demodulations = [
        (style.square() @ weight_squares.t() + DEMODULATION_EPSILON).rsqrt()
        for style, weight_squares in zip(styles, squares, strict=False)
    ]
    return Modulation(styles, demodulations)


def modulate_together(layers: Sequence[StyleLayer], squares: Sequence[Tensor], w: Tensor) -> Modulation:
    """Compute the same as `modulate_each` in far fewer launches, at the price of a copy of the affine weights."""
    batch = w.shape[0]
    widths = [len(layer.affine.weight) for layer in layers]
    styles = _flat_styles(layers, w)
    squared_styles = _matrices_in(styles.square(), batch, widths)
    variances = [
        (squared_style @ weight_squares.t()).flatten()
        for squared_style, weight_squares in zip(squared_styles, squares, strict=False)
    ]
    demodulations = (torch.cat(variances) + DEMODULATION_EPSILON).rsqrt()
    outputs = [len(weight_squares) for weight_squares in squares]
    return Modulation(_matrices_in(styles, batch, widths), _matrices_in(demodulations, batch, outputs))


def _matrices_in(flat: Tensor, batch: int, widths: Sequence[int]) -> list[Tensor]:
    pieces = flat.split([batch * width for width in widths])
    return [piece.view(batch, width) for piece, width in zip(pieces, widths, strict=True)]


def _flat_styles(layers: Sequence[StyleLayer], w: Tensor) -> Tensor:
    """Apply all the affine layers in one batched matrix product.

    They differ in width, so their weights are cut into chunks of equal width, each of which meets its own row of w.
    """
    batch, _, w_dim = w.shape
    shapes = tuple(_Shape(len(layer.affine.weight), layer.w_row, layer.gain) for layer in layers)
    chunks = _chunks_of(shapes, w.shape, w.device, w.dtype)
    weights = torch.cat([layer.affine.weight for layer in layers]).view(-1, chunks.width, w_dim)
    biases = torch.cat([layer.affine.bias for layer in layers]).view(-1, 1, chunks.width)

    # Picking rows by a product has a gradient that is summed in a fixed order, which indexing on a GPU has not.
    inputs = (chunks.row_choice @ w.transpose(0, 1).flatten(1)).view(-1, batch, w_dim)
    styles = torch.baddbmm(biases * chunks.gains, inputs, weights.mT)
    return styles.flatten().gather(0, chunks.layer_order)


class _Shape(NamedTuple):
    """What `_chunks_of` needs to know of a `StyleLayer`."""

    width: int
    w_row: int
    gain: float


class _Chunks(NamedTuple):
    """How the affine layers are cut up for `_flat_styles`."""

    width: int
    row_choice: Tensor  # [chunks, rows of w]: a chunk's gain for its weight at its own row, and zeros elsewhere.
    gains: Tensor  # [chunks, 1, 1], for the biases.
    layer_order: Tensor  # Takes the product [chunks, N, width], flattened, to one matrix for each layer.


@cache  # A CUDA graph goes on reading these tensors, so they are never dropped.
@torch.inference_mode(False)
def _chunks_of(shapes: tuple[_Shape, ...], w_shape: torch.Size, device: torch.device, dtype: torch.dtype) -> _Chunks:
    batch, rows, w_dim = w_shape
    width = math.gcd(*(shape.width for shape in shapes))
    counts = [shape.width // width for shape in shapes]
    by_chunk = [shape for shape, count in zip(shapes, counts, strict=True) for _ in range(count)]

    gains = torch.tensor([shape.gain for shape in by_chunk], dtype=dtype)
    own_rows = F.one_hot(torch.tensor([shape.w_row for shape in by_chunk]), rows)
    # The root of w_dim is the equalised learning rate's.
    row_choice = own_rows * gains[:, None] / math.sqrt(w_dim)

    places = torch.arange(len(by_chunk) * batch * width).view(-1, batch, width)
    layer_order = torch.cat([layer_places.transpose(0, 1).flatten() for layer_places in places.split(counts)])
    return _Chunks(width, row_choice.to(device), gains.view(-1, 1, 1).to(device), layer_order.to(device))
