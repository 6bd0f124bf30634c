"""Whether a change made each metric better or worse."""

import math
from dataclasses import dataclass
from enum import StrEnum

from impasto_evaluation.reports.results import Results
from impasto_evaluation.score import Score

# Metrics are recognised by the start of their names, since the rest names the extractor and the field.
HIGHER_IS_BETTER = ("precision", "recall", "adherence", "e_qual", "inception_score")
# More of these is neither better nor worse. They should match the value of the real pictures.
NEARER_REAL_IS_BETTER = ("sharpness", "ms_ssim")


@dataclass(frozen=True)
class ProtocolKey:
    """Something that two evaluations must share for the metrics that it `affects` to be comparable."""

    description: str
    # Every name starts with the empty string.
    affects: tuple[str, ...] = ("",)


PROTOCOL = {
    "pictures": ProtocolKey("the real pictures"),
    "extractor": ProtocolKey("the feature extractor"),
    "generated": ProtocolKey("the number of samples"),
    "conditions": ProtocolKey("the fields, labels or entry settings", ("fjd", "intra", "adherence", "e_art", "e_qual")),
    "subsample": ProtocolKey("the subsample", ("precision", "recall")),
    "copy_threshold": ProtocolKey("the near-copy threshold", ("near_copy",)),
}


class Verdict(StrEnum):
    """What can be said of one metric after a change."""

    BETTER = "better"
    WORSE = "worse"
    WITHIN_NOISE = "within noise"
    NOT_COMPARABLE = "not comparable"
    NEW = "new"
    GONE = "gone"


def protocol_differences(before: Results, after: Results) -> list[ProtocolKey]:
    """Return what differs between the ways in which two evaluations were made."""
    if not before.scores or not after.scores:
        return []
    keys = before.protocol | after.protocol
    return [PROTOCOL.get(key, ProtocolKey(key)) for key in keys if before.protocol.get(key) != after.protocol.get(key)]


def judge(metric: str, before: Results, after: Results) -> Verdict:
    """Return the verdict on one metric that at least one side has."""
    if metric not in before.scores:
        return Verdict.NEW
    if metric not in after.scores:
        return Verdict.GONE
    if any(metric.startswith(key.affects) for key in protocol_differences(before, after)):
        return Verdict.NOT_COMPARABLE

    old = before.scores[metric]
    new = after.scores[metric]
    if abs(new.value - old.value) <= math.hypot(old.margin, new.margin):
        return Verdict.WITHIN_NOISE
    return Verdict.BETTER if _goodness(metric, new) > _goodness(metric, old) else Verdict.WORSE


def _goodness(metric: str, score: Score) -> float:
    """Return a number that is higher the better the score is."""
    if metric in NEARER_REAL_IS_BETTER:
        return -abs(score.value - score.details["real"])
    return score.value if metric.startswith(HIGHER_IS_BETTER) else -score.value
