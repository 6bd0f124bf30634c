"""Whether a change made each metric better or worse, or only moved it as another seed would."""

import math
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from impasto_evaluation.comparison.runs import Group
from impasto_evaluation.reports.results import HELD_OUT
from impasto_evaluation.score import Z_95

# Metrics are recognised by the start of their names, since the rest names the extractor and the field.
HIGHER_IS_BETTER = ("precision", "recall", "adherence", "e_qual", "inception_score")
LOWER_IS_BETTER = ("fid", "fd_", "fjd", "intra_f", "e_art", "near_copy_rate", "cornia")
# More of these is neither better nor worse. They should match the value of the real pictures.
NEARER_REAL_IS_BETTER = ("sharpness", "ms_ssim")


@dataclass(frozen=True)
class ProtocolKey:
    """Something that two evaluations must share for the metrics that it `affects` to be comparable."""

    description: str
    # Every name starts with the empty string.
    affects: tuple[str, ...] = ("",)

    def bears_on(self, metric: str) -> bool:
        """Tell whether a difference in this key makes the metric incomparable."""
        return metric.startswith(self.affects) or metric.removeprefix(HELD_OUT).startswith(self.affects)


PROTOCOL = {
    "pictures": ProtocolKey("the real pictures"),
    "held_out": ProtocolKey("the held-out pictures", (HELD_OUT,)),
    "extractor": ProtocolKey("the feature extractor"),
    "generated": ProtocolKey("the number of samples"),
    "conditions": ProtocolKey("the fields, labels or entry settings", ("fjd", "intra", "adherence", "e_art", "e_qual")),
    "subsample": ProtocolKey("the subsample", ("precision", "recall")),
    "copy_threshold": ProtocolKey("the near-copy threshold", ("near_copy",)),
}


class Verdict(StrEnum):
    """What can be said of one metric after a change. A user's own metric can only be found higher or lower."""

    BETTER = "better"
    WORSE = "worse"
    HIGHER = "higher"
    LOWER = "lower"
    WITHIN_NOISE = "within noise"
    SEED_ONLY = "another seed"
    NOT_COMPARABLE = "not comparable"
    NEW = "new"
    GONE = "gone"


def is_built_in(metric: str) -> bool:
    """Tell whether a name is, or could be taken for, that of one of Impasto's own metrics."""
    return metric.startswith((HELD_OUT, *HIGHER_IS_BETTER, *LOWER_IS_BETTER, *NEARER_REAL_IS_BETTER))


def protocol_differences(before: Group, after: Group) -> list[ProtocolKey]:
    """Return what differs between the ways in which two groups were measured."""
    if not before.metrics or not after.metrics:
        return []
    keys = before.protocol | after.protocol
    return [PROTOCOL.get(key, ProtocolKey(key)) for key in keys if before.protocol.get(key) != after.protocol.get(key)]


def judge_all(before: Group, after: Group) -> dict[str, Verdict]:
    """Return the verdict on each metric that either side has."""
    return {metric: _judge(metric, before, after) for metric in dict.fromkeys(after.metrics + before.metrics)}


def _judge(metric: str, before: Group, after: Group) -> Verdict:
    if not before.scores(metric):
        return Verdict.NEW
    if not after.scores(metric):
        return Verdict.GONE
    if any(key.bears_on(metric) for key in protocol_differences(before, after)):
        return Verdict.NOT_COMPARABLE
    if _differ_only_in_seeds(before, after):
        return Verdict.SEED_ONLY

    change = after.mean(metric) - before.mean(metric)
    if abs(change) <= noise(metric, before, after):
        return Verdict.WITHIN_NOISE
    if not is_built_in(metric):
        return Verdict.HIGHER if change > 0 else Verdict.LOWER
    return Verdict.BETTER if _goodness(metric, after) > _goodness(metric, before) else Verdict.WORSE


def _differ_only_in_seeds(before: Group, after: Group) -> bool:
    seeds_differ = {run.seeds for run in before.runs} != {run.seeds for run in after.runs}
    return seeds_differ and before.settings == after.settings


def noise(metric: str, before: Group, after: Group) -> float:
    """Return how far the two sides' means lie apart, 95% of the time at most, if the change has no effect.

    This is Student's t-test with the variance between seeds pooled over both sides. With one run on each side that
    variance is unknown, and only the error of drawing samples can be allowed for.
    """
    old = before.scores(metric)
    new = after.scores(metric)
    degrees_of_freedom = len(old) + len(new) - 2
    if degrees_of_freedom == 0:
        return math.hypot(old[0].margin, new[0].margin)

    from scipy.special import stdtrit

    squares = sum((score.value - side.mean(metric)) ** 2 for side in (before, after) for score in side.scores(metric))
    # A few seeds can agree by luck, but their true variance includes that of drawing samples.
    sampling_variance = fmean((score.margin / Z_95) ** 2 for score in old + new)
    variance = max(squares / degrees_of_freedom, sampling_variance)
    standard_error = math.sqrt(variance * (1 / len(old) + 1 / len(new)))
    return float(stdtrit(degrees_of_freedom, 0.975)) * standard_error


def _goodness(metric: str, group: Group) -> float:
    """Return a number that is higher the better the group does."""
    mean = group.mean(metric)
    if metric in NEARER_REAL_IS_BETTER:
        return -abs(mean - fmean(score.details["real"] for score in group.scores(metric)))
    return mean if metric.removeprefix(HELD_OUT).startswith(HIGHER_IS_BETTER) else -mean
