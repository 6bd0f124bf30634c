"""Evaluated runs, and their grouping into those that differ only in seed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from impasto_evaluation.reports.results import Results, format_number, format_score
from impasto_evaluation.score import Score

TRAINING_SEED = "train.seed"
SEEDS = (TRAINING_SEED, "evaluate.seed")
MISSING = "–"

# The points of one curve, each a number of kimg and a value.
Curve = list[tuple[float, float]]


@dataclass(frozen=True)
class Run:
    """One trained and evaluated model.

    `settings` holds all that decided its results, under keys such as `train.masking.p`. `sheet` is its sample sheet
    as a PNG file, and `curves` has its training curves by name.
    """

    name: str
    results: Results
    settings: dict[str, Any]
    sheet: bytes | None = None
    curves: dict[str, Curve] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        """The seed of its training."""
        return self.settings.get(TRAINING_SEED, 0)

    @property
    def seeds(self) -> tuple[int, ...]:
        """The seeds of its training and of its evaluation."""
        return tuple(self.settings.get(key, 0) for key in SEEDS)

    @property
    def settings_but_seeds(self) -> dict[str, Any]:
        """The settings that it shares with its repetitions."""
        return {key: value for key, value in self.settings.items() if key not in SEEDS}

    def is_same_model(self, other: "Run") -> bool:
        """Tell whether two runs measured the same weights."""
        if self.results.model and other.results.model:
            return self.results.model.fingerprint == other.results.model.fingerprint
        return self.results == other.results


@dataclass(frozen=True)
class Group:
    """Repetitions of one experiment: runs that differ only in seed. It may be empty."""

    runs: list[Run]

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that all its runs share."""
        return self.runs[0].settings_but_seeds if self.runs else {}

    @property
    def protocol(self) -> dict[str, Any]:
        """How all its runs were measured."""
        return self.runs[0].results.protocol if self.runs else {}

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that any of its runs has."""
        return list(dict.fromkeys(name for run in self.runs for name in run.results.scores))

    def scores(self, metric: str) -> list[Score]:
        """Return the score of each run that has the metric."""
        return [run.results.scores[metric] for run in self.runs if metric in run.results.scores]

    def mean(self, metric: str) -> float:
        """Return a metric's mean over the runs."""
        return fmean(score.value for score in self.scores(metric))

    def deviation(self, metric: str) -> float | None:
        """Return a metric's standard deviation between seeds, or None if there is only one."""
        values = [score.value for score in self.scores(metric)]
        return stdev(values) if len(values) > 1 else None

    def describe(self, metric: str) -> str:
        """Show the mean with its standard deviation, or one run's value with its 95% interval."""
        scores = self.scores(metric)
        if not scores:
            return MISSING
        deviation = self.deviation(metric)
        if deviation is None:
            return format_score(scores[0])
        return f"{format_number(self.mean(metric))} (sd {format_number(float(f'{deviation:.2g}'))})"

    def history_notes(self) -> list[str]:
        """Return a sentence for each run whose weights depend on earlier training."""
        return [
            f"{run.name} was {run.results.model.history}, so its settings alone do not reproduce it."
            for run in self.runs
            if run.results.model and run.results.model.history
        ]


def group_by_seed(runs: Iterable[Run]) -> list[Group]:
    """Group the runs that differ only in their seeds, in the order of their first appearance.

    A model that appears twice counts once, or it would make the spread look smaller than it is. Two different models
    of the same seed must differ in something that was not recorded, so they go to different groups.
    """
    groups: list[Group] = []
    for run in runs:
        alike = [
            group
            for group in groups
            if group.settings == run.settings_but_seeds and group.protocol == run.results.protocol
        ]
        if any(run.is_same_model(member) for group in alike for member in group.runs):
            continue
        lacking_its_seed = [group for group in alike if all(member.seed != run.seed for member in group.runs)]
        if lacking_its_seed:
            lacking_its_seed[0].runs.append(run)
        else:
            groups.append(Group([run]))
    return groups
