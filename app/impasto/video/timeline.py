"""The path of a video: a spline through its key pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicHermiteSpline

from impasto.latents import Latent, shared_space
from impasto_core.errors import ImpastoError, suggest

Easing = Literal["linear", "ease-in", "ease-out", "ease-in-out"]

MAX_KEYS = 1000
MIN_SECONDS = 0.001


@dataclass(frozen=True)
class Key:
    """A picture that a video passes through, with the `seconds` and the `easing` of the way to the next key.

    With `"linear"`, the motion flows through both keys. `"ease-in"` starts from rest at this key, `"ease-out"` comes
    to rest at the next, and `"ease-in-out"` does both. The same picture in two keys in a row holds still between them.
    """

    latent: Latent
    seconds: float = 2.0
    easing: Easing = "linear"

    def __post_init__(self) -> None:
        if not MIN_SECONDS <= self.seconds < math.inf:
            raise ImpastoError(f"A key cannot last {self.seconds} seconds. Give a number from {MIN_SECONDS} up.")
        if self.easing not in get_args(Easing):
            raise ImpastoError(f"There is no easing '{self.easing}'. {suggest(self.easing, get_args(Easing))}")


class Timeline:
    """A Catmull-Rom spline through keys, which gives the weight of each key's latent at any time.

    The two legs that meet at a key share its velocity, so the motion never jolts, not even where a loop closes.
    Easing sets that velocity to zero. `seconds` is the length of the path, or of one lap of a loop.
    """

    def __init__(self, keys: Sequence[Key], loop: bool) -> None:
        if loop and len(keys) > 2 and keys[-1].latent.looks_like(keys[0].latent):
            keys = keys[:-1]  # The loop already returns to its first key.
        if not 2 <= len(keys) <= MAX_KEYS:
            raise ImpastoError(f"A video needs from 2 to {MAX_KEYS:,} key pictures, not {len(keys):,}.")
        self.latents = [key.latent for key in keys]
        self.space = shared_space(self.latents)

        # A stop is a key at a time. A loop's first key is also its last stop.
        stops = [*keys, keys[0]] if loop else list(keys)
        times = np.cumsum([0.0] + [key.seconds for key in stops[:-1]])
        positions = np.eye(len(keys))[np.arange(len(stops)) % len(keys)]
        velocities = _velocities(times, positions, loop)
        velocities[_rests(stops, loop)] = 0

        self.seconds = float(times[-1])
        self._spline = CubicHermiteSpline(times, positions, velocities, extrapolate="periodic" if loop else True)

    def weights(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the weights, [len(times), len(latents)], of the keys' latents. Each row sums to one."""
        return self._spline(times)


def _velocities(times: NDArray, positions: NDArray, loop: bool) -> NDArray:
    """Return the velocity at each stop: the way from the stop before to the stop after, over the time it takes."""
    ways = np.diff(positions, axis=0)
    durations = np.diff(times)[:, None]
    # Beyond the ends lie the loop's own last and first leg, or else nothing.
    mode: Literal["wrap", "constant"] = "wrap" if loop else "constant"
    ways = np.pad(ways, ((1, 1), (0, 0)), mode)
    durations = np.pad(durations, ((1, 1), (0, 0)), mode)
    return (ways[:-1] + ways[1:]) / (durations[:-1] + durations[1:])


def _rests(stops: Sequence[Key], loop: bool) -> NDArray[np.bool_]:
    """Return, for each stop, whether the motion comes to rest there."""
    rests = np.zeros(len(stops), bool)
    for index, key in enumerate(stops[:-1]):
        holds_still = key.latent.looks_like(stops[index + 1].latent)
        if holds_still or key.easing in ("ease-in", "ease-in-out"):
            rests[index] = True
        if holds_still or key.easing in ("ease-out", "ease-in-out"):
            rests[index + 1] = True
    if loop and (rests[0] or rests[-1]):
        rests[[0, -1]] = True
    return rests
