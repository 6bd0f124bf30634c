"""The counts of a logo crawl, as in Table 2 of the supplement to Sage et al. 2018."""

from collections import Counter
from collections.abc import Iterable

from impasto_crawler.icons.finding import ICON_SIDE
from impasto_crawler.icons.outcomes import FAILED, NOT_SQUARE, SAVED, SENSITIVE, UNREADABLE, Outcome

HEADINGS = {
    SENSITIVE: "Flagged as sensitive",
    FAILED: "Failed requests",
    UNREADABLE: "Unreadable files",
    NOT_SQUARE: "Non-square images",
    SAVED: "Total images saved",
}
NATIVE = f"Native {ICON_SIDE} px"
SCALED_UP = "Scaled up"
SCALED_DOWN = "Scaled down"


class Tally:
    """Outcomes counted by status and by reason, and saved pictures by how they must be scaled to an icon's size.

    `lines` is the length of the list, repeated entries included. `passing_failures` are those that a rerun tries again.
    """

    def __init__(self, outcomes: Iterable[Outcome], lines: int) -> None:
        self.lines = lines
        self.reasons: dict[str, Counter[str]] = {status: Counter() for status in HEADINGS}
        self.scaling = dict.fromkeys((NATIVE, SCALED_UP, SCALED_DOWN), 0)
        self.passing_failures = 0
        for outcome in outcomes:
            self.reasons[outcome.status][outcome.reason] += 1
            if not outcome.final:
                self.passing_failures += 1
            if outcome.status == SAVED and outcome.width:
                self.scaling[_scaling(outcome.width)] += 1
        self.counts = {status: reasons.total() for status, reasons in self.reasons.items()}

    def table(self, is_of_icons: bool) -> str:
        """Return the counts as text. Only site icons have a native size, and only listed pictures can be flagged."""
        rows = [_row("Listed", self.lines)]
        if repeated := self.lines - sum(self.counts.values()):
            rows.append(_row("Listed again", repeated))
        for status, heading in HEADINGS.items():
            if status == SENSITIVE and is_of_icons:
                continue
            rows.append(_row(heading, self.counts[status]))
            rows += [_row(f"  {reason}", count) for reason, count in self.reasons[status].most_common() if reason]
        if is_of_icons and self.counts[SAVED]:
            for name, count in self.scaling.items():
                rows.append(_row(f"  {name}", count) + f"{count / self.counts[SAVED]:8.1%}")
        return "\n".join(rows)


def _scaling(side: int) -> str:
    if side == ICON_SIDE:
        return NATIVE
    return SCALED_UP if side < ICON_SIDE else SCALED_DOWN


def _row(label: str, count: int) -> str:
    return f"{label:54}{count:10,}"
