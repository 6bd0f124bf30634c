"""Telling from a run's scores that it has collapsed."""

from collections.abc import Sequence

Scores = dict[str, float]

# The spread of the samples, as a share of the real pictures', below which they are nearly one picture.
COLLAPSED_SPREAD = 0.15
# Samples also start out alike, so a low spread counts only once it has been above this.
HEALTHY_SPREAD = 0.5


def find_collapse(scores: Scores, earlier: Sequence[Scores]) -> str | None:
    """Return the sign of a collapse in a snapshot's scores, as a clause, or None. `earlier` are those before it."""
    was_varied = any(before["spread"] >= HEALTHY_SPREAD for before in earlier)
    if was_varied and scores["spread"] < COLLAPSED_SPREAD:
        return "its samples have become nearly one picture"

    measured = [before for before in earlier if _is_measured(before)]
    if not measured or not _is_measured(scores):
        return None
    best = min(measured, key=lambda before: before["distance"])
    # A distance near zero can double by chance, so recall must have halved too.
    if scores["distance"] > 2 * abs(best["distance"]) and scores["recall"] <= best["recall"] / 2:
        return f"its distance has risen from {best['distance']:.3g} to {scores['distance']:.3g}"
    return None


def _is_measured(scores: Scores) -> bool:
    return "distance" in scores and "recall" in scores
