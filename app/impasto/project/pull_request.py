"""The Markdown that shows a reviewer what a change did to the data and the metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from impasto.project.records import Revision, differences, flatten
from impasto_core.folders import FolderFormat
from impasto_core.markdown import escape, table
from impasto_evaluation.comparison.runs import Group, group_by_seed
from impasto_evaluation.comparison.verdicts import Verdict, judge_all, protocol_differences
from impasto_evaluation.reports.results import format_number

MAX_LISTED_CHANGES = 60
FOOTNOTE = (
    "An interval is 95% over fresh samples of one trained model, and another training seed can differ by more. "
    "Models that differ only in seed are judged together, by their standard deviation (sd)."
)


def _sheets_without_header(folder: Path) -> list[Path]:
    return [*folder.glob("*-before.png"), *folder.glob("*-after.png")]


SHEETS = FolderFormat("report-sheets", 1, "sheets.json", (), find_unheaded=_sheets_without_header)


@dataclass(frozen=True)
class Report:
    """A pull request's report. `regressions` names the metrics that got worse, as in `main: recall`."""

    text: str
    regressions: list[str]
    is_stale: bool


def report_changes(base: Revision, head: Revision, sheets_folder: Path | None, blob_url: str | None) -> Report:
    """Compare two revisions of a project.

    The sample sheets are linked under `blob_url` if both sides are commits, or else copied into `sheets_folder`.
    """
    paragraphs = ["## Impasto metrics"]
    paragraphs += _staleness_warning("The base", base)
    paragraphs += _staleness_warning("This change", head)
    paragraphs += ["### Parameters", _changed_keys("params.yaml", base, head)]
    paragraphs += ["### Dataset", _changed_keys("metrics/dataset.json", base, head)]

    regressions = []
    sheets = _Sheets(base, head, sheets_folder, blob_url)
    for names, before, after in _pair_groups(base, head):
        title = ", ".join(names)
        verdicts = judge_all(before, after)
        regressions += [f"{title}: {metric}" for metric, verdict in verdicts.items() if verdict is Verdict.WORSE]

        heading = f"### Model {escape(title)}"
        is_synthetic = any(run.results.synthetic for run in after.runs)
        paragraphs.append(f"{heading}, on synthetic data" if is_synthetic else heading)
        paragraphs += [f"**Before:** {escape(note)}" for note in before.history_notes()]
        paragraphs += [f"**After:** {escape(note)}" for note in after.history_notes()]
        paragraphs += _metrics_table(before, after, verdicts)
        paragraphs += sheets.show(names[0])
    sheets.save()

    paragraphs.append(FOOTNOTE)
    return Report("\n\n".join(paragraphs) + "\n", regressions, is_stale=bool(head.stale()))


def _pair_groups(base: Revision, head: Revision) -> Iterator[tuple[list[str], Group, Group]]:
    """Yield the names of models that differ only in seed, with their runs before and after the change."""
    old_runs = {name: base.run(name) for name in base.models()}
    for after in group_by_seed(head.run(name) for name in head.models()):
        names = [run.name for run in after.runs]
        earlier_groups = group_by_seed(old_runs[name] for name in names if name in old_runs)
        if len(earlier_groups) <= 1:
            yield names, earlier_groups[0] if earlier_groups else Group([]), after
            continue
        # They were different experiments before, so each is compared with its own past.
        for run in after.runs:
            yield [run.name], Group([old_runs[run.name]] if run.name in old_runs else []), Group([run])
    for name in sorted(old_runs.keys() - head.models()):
        yield [name], Group([old_runs[name]]), Group([])


def _staleness_warning(side: str, revision: Revision) -> list[str]:
    problems = revision.stale() + [f"{path} has changed since" for path in revision.changed_inputs()]
    if not problems:
        return []
    return [f"**{side} has stale metrics:** {escape('; '.join(problems))}."]


def _changed_keys(path: str, base: Revision, head: Revision) -> str:
    """Return a table of the keys of a YAML or JSON file whose values differ."""
    changed = differences(flatten(base.document(path)), flatten(head.document(path)))
    if not changed:
        return "No change."
    rows = [(key, before, after) for key, (before, after) in changed.items()]
    return table(["Key", "Before", "After"], rows, MAX_LISTED_CHANGES)


def _metrics_table(before: Group, after: Group, verdicts: dict[str, Verdict]) -> list[str]:
    if not verdicts:
        return ["No metrics."]
    if before.protocol == after.protocol and all(before.scores(name) == after.scores(name) for name in verdicts):
        return ["No change."]

    rows = []
    for metric, verdict in verdicts.items():
        change = ""
        if verdict not in (Verdict.NEW, Verdict.GONE, Verdict.NOT_COMPARABLE):
            difference = after.mean(metric) - before.mean(metric)
            change = f"+{format_number(difference)}" if difference > 0 else format_number(difference)
        rows.append((metric, before.describe(metric), after.describe(metric), change, verdict))
    paragraphs = [table(["Metric", "Before", "After", "Change", "Verdict"], rows)]

    reasons = " and ".join(escape(key.description) for key in protocol_differences(before, after))
    if reasons:
        paragraphs.insert(0, f"**Not everything is comparable:** the two sides differ in {reasons}.")
    return paragraphs


class _Sheets:
    """Shows the sample sheets of both sides, through links into the repository or copies in a folder."""

    def __init__(self, base: Revision, head: Revision, folder: Path | None, blob_url: str | None) -> None:
        self._revisions = {"before": base, "after": head}
        self._folder = folder
        # Files that are not committed have no address.
        self._blob_url = blob_url if head.commit else None
        self._copies: dict[str, bytes] = {}

    def show(self, model: str) -> list[str]:
        """Return the paragraphs that show a model's two sheets, if they differ."""
        path = f"reports/{model}/samples.png"
        sheets = {side: revision.read(path) or b"" for side, revision in self._revisions.items()}
        if not all(sheets.values()) or sheets["before"] == sheets["after"]:
            return []

        paragraphs = []
        for side, sheet in sheets.items():
            if self._blob_url:
                link = f"{self._blob_url.rstrip('/')}/{self._revisions[side].commit}/{quote(path)}?raw=true"
            elif self._folder:
                # The name comes from the revision under review, so it must not lead out of the folder.
                name = f"{Path(model).name}-{side}.png"
                self._copies[name] = sheet
                link = f"{quote(self._folder.name)}/{quote(name)}"
            else:
                return [f"The sample sheet, {escape(path)}, has changed. With `--out`, the report shows both."]
            paragraphs.append(f"The same seeds, {side}:\n\n![{side}]({link})")
        return paragraphs

    def save(self) -> None:
        """Write the copies that `show` has linked to."""
        if not self._folder or not self._copies:
            return
        with SHEETS.claim(self._folder), SHEETS.write(self._folder) as partial:
            for name, sheet in self._copies.items():
                (partial / name).write_bytes(sheet)
            SHEETS.write_header(partial, {})
