"""ADA's random transforms as matrices (Karras et al. 2020, "Training GANs with Limited Data", appendix B)."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
LUMA = np.ones(3) / math.sqrt(3)


@dataclass(frozen=True)
class Transforms:
    """Each transform's amount per sample, [N] or [N, 2]. Zero changes nothing; factors are log2."""

    flip: Array
    quarter_turns: Array
    whole_shift: Array
    scale: Array
    first_turn: Array
    stretch: Array
    second_turn: Array
    shift: Array
    brightness: Array
    contrast: Array
    luma_flip: Array
    hue: Array
    saturation: Array


def draw(count: int, p: float, groups: Collection[str], rng: np.random.Generator) -> Transforms:
    """Apply each transform of `groups` with probability p, at the paper's strengths."""

    def sometimes(group: str, amounts: NDArray, chance: float = p) -> Array:
        applied = rng.random(count) < (chance if group in groups else 0)
        return (amounts.T * applied).T.astype(np.float64)

    # Of the turns before and after stretching, at least one happens with probability p.
    p_turn = 1 - math.sqrt(1 - p)
    return Transforms(
        flip=sometimes("blit", rng.integers(2, size=count)),
        quarter_turns=sometimes("blit", rng.integers(4, size=count)),
        whole_shift=sometimes("blit", rng.uniform(-0.125, 0.125, (count, 2))),
        scale=sometimes("geometry", rng.normal(0, 0.2, count)),
        first_turn=sometimes("geometry", rng.uniform(-math.pi, math.pi, count), p_turn),
        stretch=sometimes("geometry", rng.normal(0, 0.2, count)),
        second_turn=sometimes("geometry", rng.uniform(-math.pi, math.pi, count), p_turn),
        shift=sometimes("geometry", rng.normal(0, 0.125, (count, 2))),
        brightness=sometimes("colour", rng.normal(0, 0.2, count)),
        contrast=sometimes("colour", rng.normal(0, 0.5, count)),
        luma_flip=sometimes("colour", rng.integers(2, size=count)),
        hue=sometimes("colour", rng.uniform(-math.pi, math.pi, count)),
        saturation=sometimes("colour", rng.normal(0, 1, count)),
    )


def _affine(*top_rows: ArrayLike) -> Array:
    """[N, 3, 3] from the six entries of the upper two rows."""
    return np.stack(np.broadcast_arrays(*top_rows, 0.0, 0.0, 1.0), axis=-1).reshape(-1, 3, 3)


def _turn(angle: Array) -> Array:
    return _affine(np.cos(angle), -np.sin(angle), 0, np.sin(angle), np.cos(angle), 0)


def _shift(pixels: Array) -> Array:
    return _affine(1, 0, pixels[:, 0], 0, 1, pixels[:, 1])


def inverse_geometry(t: Transforms, size: int) -> Array:
    """[N, 3, 3], from output to input pixels, with the origin at the centre, x right and y down."""
    return (
        _affine(1 - 2 * t.flip, 0, 0, 0, 1, 0)
        @ _turn(t.quarter_turns * math.pi / 2).round()
        @ _shift(-np.round(t.whole_shift * size))
        @ _affine(2**-t.scale, 0, 0, 0, 2**-t.scale, 0)
        @ _turn(t.first_turn)
        @ _affine(2**-t.stretch, 0, 0, 0, 2**t.stretch, 0)
        @ _turn(t.second_turn)
        @ _shift(-t.shift * size)
    )


def colour(t: Transforms) -> Array:
    """[N, 3, 4], from (r, g, b, 1) to (r, g, b). Each step acts on the luma axis, the chroma plane or both."""
    contrast, saturation, hue = (a[:, None, None] for a in (2**t.contrast, 2**t.saturation, t.hue))
    luma = np.outer(LUMA, LUMA)
    chroma = np.cos(hue) * (np.eye(3) - luma) + np.sin(hue) * np.cross(np.eye(3), LUMA)
    linear = contrast * ((1 - 2 * t.luma_flip[:, None, None]) * luma + saturation * chroma)
    return np.concatenate([linear, linear.sum(axis=2, keepdims=True) * t.brightness[:, None, None]], axis=2)
