"""The Markdown that shows a reviewer what a change did to the data and the metrics."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from impasto.project.records import Revision, differences, flatten
from impasto_core.files import staged
from impasto_core.markdown import escape, table
from impasto_evaluation.reports.results import Results, format_number, format_score
from impasto_evaluation.reports.verdicts import Verdict, judge, protocol_differences

MAX_LISTED_CHANGES = 60
MISSING = "–"
FOOTNOTE = "Intervals are 95% over fresh samples of one trained model. Another training seed can differ by more."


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
    for name in dict.fromkeys(head.models() + base.models()):
        before = base.results(name)
        after = head.results(name)
        verdicts = {metric: judge(metric, before, after) for metric in after.scores | before.scores}
        regressions += [f"{name}: {metric}" for metric, verdict in verdicts.items() if verdict is Verdict.WORSE]

        heading = f"### Model {escape(name)}"
        paragraphs.append(f"{heading}, on synthetic data" if after.synthetic else heading)
        paragraphs += _metrics_table(before, after, verdicts)
        paragraphs += _sample_sheets(name, base, head, sheets_folder, blob_url)

    paragraphs.append(FOOTNOTE)
    return Report("\n\n".join(paragraphs) + "\n", regressions, is_stale=bool(head.stale()))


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


def _metrics_table(before: Results, after: Results, verdicts: dict[str, Verdict]) -> list[str]:
    if before == after:
        return ["No change." if after.scores else "No metrics."]

    rows = []
    for metric, verdict in verdicts.items():
        old = before.scores.get(metric)
        new = after.scores.get(metric)
        change = ""
        if old and new and verdict is not Verdict.NOT_COMPARABLE:
            sign = "+" if new.value > old.value else ""
            change = sign + format_number(new.value - old.value)
        cells = [format_score(score) if score else MISSING for score in (old, new)]
        rows.append((metric, *cells, change, verdict))
    paragraphs = [table(["Metric", "Before", "After", "Change", "Verdict"], rows)]

    reasons = " and ".join(escape(key.description) for key in protocol_differences(before, after))
    if reasons:
        paragraphs.insert(0, f"**Not everything is comparable:** the two sides differ in {reasons}.")
    return paragraphs


def _sample_sheets(name: str, base: Revision, head: Revision, folder: Path | None, blob_url: str | None) -> list[str]:
    """Return the paragraphs that show a model's two sample sheets, if they differ."""
    path = f"reports/{name}/samples.png"
    before = base.read(path)
    after = head.read(path)
    if not before or not after or before == after:
        return []

    links = {}
    for side, revision, sheet in (("before", base, before), ("after", head, after)):
        if blob_url and head.commit:
            links[side] = f"{blob_url.rstrip('/')}/{revision.commit}/{quote(path)}?raw=true"
        elif folder:
            # The name comes from the revision under review, so it must not lead out of the folder.
            copy = folder / f"{Path(name).name}-{side}.png"
            with staged(copy) as partial:
                partial.write_bytes(sheet)
            links[side] = f"{quote(folder.name)}/{quote(copy.name)}"
        else:
            return [f"The sample sheet, {escape(path)}, has changed. With `--out`, the report shows both."]
    return [f"The same seeds, {side}:\n\n![{side}]({link})" for side, link in links.items()]
