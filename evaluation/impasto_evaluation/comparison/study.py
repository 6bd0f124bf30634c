"""A study: groups of runs, what sets them apart, and each group's verdicts against the first."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from impasto_core.errors import ImpastoError
from impasto_evaluation.comparison.runs import MISSING, Group, Run, group_by_seed
from impasto_evaluation.comparison.verdicts import Verdict, judge_all, protocol_differences

# The paper's FJD all but equals the plain distance, and an intra-distance for each field makes a long table.
SECONDARY_METRIC = re.compile(r"(held_out_)?(fjd(?!_auto)|intra_\w+\.)")
# Settings that follow from others, and are shown only where nothing else tells two groups apart.
DERIVED_SETTINGS = {"images seen": "train.kimg"}


class Study:
    """Groups runs that differ only in seed. `groups` holds them by label, and the others are judged against A."""

    def __init__(self, runs: Iterable[Run]) -> None:
        groups = group_by_seed(runs)
        if not groups:
            raise ImpastoError("There is nothing to compare. Name models, git revisions or DVC experiments.")
        self.groups = {
            _label(number): Group(sorted(group.runs, key=lambda run: run.seed)) for number, group in enumerate(groups)
        }
        self.baseline = self.groups["A"]

    @cached_property
    def differing_settings(self) -> dict[str, list[Any]]:
        """Each group's value of every setting on which the groups disagree."""
        differing = {}
        for key in dict.fromkeys(key for group in self.groups.values() for key in group.settings):
            values = [group.settings.get(key, MISSING) for group in self.groups.values()]
            if any(value != values[0] for value in values):
                differing[key] = values
        for derived, source in DERIVED_SETTINGS.items():
            if source in differing:
                differing.pop(derived, None)
        return differing

    @cached_property
    def metrics(self) -> list[str]:
        """The names of all the groups' metrics, with the main ones first."""
        names = dict.fromkeys(name for group in self.groups.values() for name in group.metrics)
        return sorted(names, key=lambda name: SECONDARY_METRIC.match(name) is not None)

    @cached_property
    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """The verdict on each metric by the group's label. The baseline has none."""
        return {
            label: {} if group is self.baseline else judge_all(self.baseline, group)
            for label, group in self.groups.items()
        }

    def setup_rows(self) -> list[list[str]]:
        """Return a table of the runs, the seeds and the differing settings, with a column for each group."""
        groups = self.groups.values()
        rows = [
            ["Runs", *(", ".join(run.name for run in group.runs) for group in groups)],
            ["Seeds", *(", ".join(str(run.seed) for run in group.runs) for group in groups)],
        ]
        return rows + [[key, *map(str, values)] for key, values in self.differing_settings.items()]

    def notes(self) -> list[str]:
        """Return the sentences that a reader needs in order to trust the table no further than is right."""
        notes = []
        seed_counts = [len(group.runs) for group in self.groups.values()]
        if max(seed_counts) > 1:
            notes.append("Means are over seeds, with their standard deviation (sd).")
        if min(seed_counts) == 1:
            notes.append("A single run has its 95% interval over fresh samples (±).")

        for label, group in self.groups.items():
            reasons = " and ".join(key.description for key in protocol_differences(self.baseline, group))
            if reasons:
                notes.append(f"Not everything is comparable: A and {label} differ in {reasons}.")
            notes += group.history_notes()

        if len(seed_counts) > 1:
            notes.append("Verdicts are against A at the 95% level, so about one in twenty is a false alarm.")
            if seed_counts[0] == 1 and 1 in seed_counts[1:]:
                notes.append("Between two single runs, a verdict cannot allow for the spread between seeds.")
        if any(run.results.synthetic for group in self.groups.values() for run in group.runs):
            notes.append("These models learnt from synthetic data.")
        return notes


def _label(number: int) -> str:
    """Return A for 0, Z for 25, AA for 26 and so on."""
    earlier, letter = divmod(number, 26)
    prefix = _label(earlier - 1) if earlier else ""
    return prefix + chr(ord("A") + letter)
