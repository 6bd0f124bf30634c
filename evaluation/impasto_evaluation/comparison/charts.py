"""The training curves of a study, laid out for its HTML page."""

from dataclasses import dataclass

import numpy as np

from impasto_evaluation.comparison.runs import Curve
from impasto_evaluation.comparison.study import Study
from impasto_evaluation.reports.results import format_number

# The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# The curves of quality come before those of the losses.
LEADING_CURVES = ("distance", "recall", "adherence")
MAX_POINTS = 300


@dataclass(frozen=True)
class Line:
    """One run's curve. `points` is the attribute of an SVG polyline, in a square from 0 to 100 with y downwards."""

    run: str
    colour: str
    points: str


@dataclass(frozen=True)
class Chart:
    """One quantity against kimg for every run, with the ends of its axes as text."""

    name: str
    lines: list[Line]
    lowest: str
    highest: str
    last_kimg: str


def group_colours(study: Study) -> dict[str, str]:
    """Return each group's colour by its label."""
    return {label: COLOURS[number % len(COLOURS)] for number, label in enumerate(study.groups)}


def charts(study: Study) -> list[Chart]:
    """Return a chart for each quantity that any run recorded."""
    colours = group_colours(study)
    coloured_runs = [(run, colours[label]) for label, group in study.groups.items() for run in group.runs]
    names = dict.fromkeys(name for run, _ in coloured_runs for name in run.curves)

    found = []
    for name in sorted(names, key=lambda name: not name.startswith(LEADING_CURVES)):
        curves = [(run.name, colour, _thinned(run.curves[name])) for run, colour in coloured_runs if name in run.curves]
        all_points = np.concatenate([points for _, _, points in curves])
        last_kimg, highest = all_points.max(axis=0)
        lowest = all_points[:, 1].min()

        lines = []
        for run_name, colour, points in curves:
            kimg, values = points.T
            xs = 100 * kimg / (last_kimg or 1)
            ys = 100 * (highest - values) / (highest - lowest or 1)
            pairs = [f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True)]
            # A polyline needs two points, so a single one is repeated, which draws a dot.
            lines.append(Line(run_name, colour, " ".join(pairs if len(pairs) > 1 else pairs * 2)))
        found.append(Chart(name, lines, format_number(lowest), format_number(highest), format_number(last_kimg)))
    return found


def _thinned(curve: Curve) -> np.ndarray:
    """Return a curve as [points, 2], with neighbouring points averaged if there are too many to draw."""
    parts = np.array_split(np.array(curve), min(len(curve), MAX_POINTS))
    return np.stack([part.mean(axis=0) for part in parts])
