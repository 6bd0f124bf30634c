"""A measured value with its uncertainty. This module imports no numerical library, so reports open at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A normal variable lies within this many standard deviations of its mean 95% of the time.
Z_95 = 1.96


@dataclass(frozen=True)
class Score:
    """The value of one metric.

    `value` plus or minus `margin` is a 95% interval over fresh samples of the same model. `details` holds the numbers
    that help to read the value, such as the sample count or what real pictures score.
    """

    value: float
    margin: float = 0.0
    details: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of_mean(cls, values: "NDArray") -> Self:
        """Return the mean of two or more independent measurements."""
        standard_error = float(values.std(ddof=1)) / math.sqrt(len(values))
        return cls(float(values.mean()), Z_95 * standard_error)

    @classmethod
    def of_share(cls, hits: "NDArray") -> Self:
        """Return the share of true values in `hits`.

        The margin is that of Agresti and Coull (1998), which does not vanish at shares of 0 and 1.
        """
        adjusted_count = len(hits) + 4
        adjusted_share = (hits.sum() + 2) / adjusted_count
        standard_error = math.sqrt(adjusted_share * (1 - adjusted_share) / adjusted_count)
        return cls(float(hits.mean()), Z_95 * standard_error)

    @classmethod
    def average_independent(cls, scores: Sequence["Score"]) -> Self:
        """Return the mean of scores that come from different samples, whose errors partly cancel."""
        margin = math.hypot(*(score.margin for score in scores)) / len(scores)
        return cls(fmean(score.value for score in scores), margin)

    @classmethod
    def average_correlated(cls, scores: Sequence["Score"]) -> Self:
        """Return the mean of scores that share their samples, whose errors do not cancel."""
        return cls(fmean(score.value for score in scores), fmean(score.margin for score in scores))

    def with_details(self, **details: float) -> Self:
        """Return a copy of this score that has further details."""
        return replace(self, details=self.details | details)
