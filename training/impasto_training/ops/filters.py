"""Descriptions of FIR resampling, which the kernel and its reference share."""

from functools import cache
from typing import NamedTuple


class FirAxis(NamedTuple):
    """What a resampling does along one axis.

    It inserts `up` - 1 zeros after each sample, pads with zeros, correlates with `taps` taps, and keeps every
    `down`-th result. Negative padding crops. The defaults leave the axis unchanged.
    """

    taps: int = 1
    up: int = 1
    down: int = 1
    pad_before: int = 0
    pad_after: int = 0

    def output_size(self, input_size: int) -> int:
        """Return how many samples come of `input_size` samples."""
        padded = input_size * self.up + self.pad_before + self.pad_after
        return (padded - self.taps) // self.down + 1

    def adjoint(self, input_size: int) -> "FirAxis":
        """Return the axis that, with the taps reversed, takes the output's gradient back to `input_size` samples."""
        return FirAxis(
            taps=self.taps,
            up=self.down,
            down=self.up,
            pad_before=self.taps - 1 - self.pad_before,
            pad_after=(input_size - 1) * self.up - self.output_size(input_size) * self.down + self.pad_before + 1,
        )


class FirPass(NamedTuple):
    """One pass of a resampling over a picture. `taps` is the 2-D filter, row by row."""

    taps: tuple[float, ...]
    vertical: FirAxis = FirAxis()
    horizontal: FirAxis = FirAxis()


# StyleGAN2's low-pass filter: [1, 3, 3, 1] along both axes, scaled to sum to one.
BINOMIAL = tuple(row * column / 64 for row in (1, 3, 3, 1) for column in (1, 3, 3, 1))


@cache
def binomial_blur(pad: int) -> FirPass:
    """Return the blur by BINOMIAL, with `pad` zeros on each side. Its adjoint is the blur with a pad of 3 - `pad`."""
    axis = FirAxis(taps=4, pad_before=pad, pad_after=pad)
    return FirPass(BINOMIAL, axis, axis)
