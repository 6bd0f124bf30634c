"""The Markdown that shows a reviewer what a change did to the data and the metrics."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from impasto.project.records import Revision, differences, flatten
from impasto_core.files import staged
from impasto_core.markdown import escape, table
from impasto_evaluation.reports.results import (
    HIGHER_IS_BETTER,
    NEAR_REAL,
    NEEDS_CONDITIONS,
    number,
    scores,
    with_margin,
)

PROTOCOL = {
    "pictures": "the real pictures",
    "extractor": "the feature extractor",
    "generated": "the number of samples",
    "conditions": "the fields, labels or entry settings",
    "subsample": "the subsample",
    "copy_threshold": "the near-copy threshold",
}
# The protocol's other keys bear on every metric.
BEARS_ON = {"conditions": NEEDS_CONDITIONS, "subsample": ("precision", "recall"), "copy_threshold": ("near_copy",)}


@dataclass(frozen=True)
class Report:
    text: str
    regressions: list[str]
    is_stale: bool


def compare(base: Revision, head: Revision, pictures: Path | None, blob_url: str | None) -> Report:
    """Sample sheets are linked under `blob_url` if both sides are commits, or else copied into `pictures`."""
    parts, regressions = ["## Impasto metrics"], []
    for side, revision in (("The base", base), ("This change", head)):
        problems = revision.stale() + [f"{path} has changed since" for path in revision.changed_inputs()]
        if problems:
            parts.append(f"**{side} has stale metrics:** {escape('; '.join(problems))}.")
    for title, path in (("Parameters", "params.yaml"), ("Dataset", "metrics/dataset.json")):
        changed = differences(*(flatten(revision.document(path)) for revision in (base, head)))
        rows = [(key, *pair) for key, pair in changed.items()]
        parts += [f"### {title}", table(["Key", "Before", "After"], rows, 60) if rows else "No change."]
    for name in dict.fromkeys(head.models() + base.models()):
        before, after = (revision.document(f"metrics/{name}.json") for revision in (base, head))
        parts.append(f"### Model {escape(name)}{', on synthetic data' if after.get('synthetic') else ''}")
        text, worse = _metrics(before, after)
        parts += text + _sheets(name, base, head, pictures, blob_url)
        regressions += [f"{name}: {metric}" for metric in worse]
    parts.append("Intervals are 95% over fresh samples of one trained model. Another training seed can differ by more.")
    return Report("\n\n".join(parts) + "\n", regressions, bool(head.stale()))


def _metrics(before: dict[str, Any], after: dict[str, Any]) -> tuple[list[str], list[str]]:
    old, new = scores(before), scores(after)
    if before == after:
        return ["No change." if new else "No metrics."], []
    unlike = list(differences(before["protocol"], after["protocol"])) if old and new else []
    rows = []
    for metric in new | old:
        change = verdict = ""
        if metric not in old or metric not in new:
            verdict = "new" if metric in new else "gone"
        elif any(metric.startswith(BEARS_ON.get(key, "")) for key in unlike):
            verdict = "not comparable"
        else:
            difference = new[metric]["value"] - old[metric]["value"]
            is_noise = abs(difference) <= math.hypot(old[metric]["margin"], new[metric]["margin"])
            is_better = (difference > 0) == metric.startswith(HIGHER_IS_BETTER)
            if metric in NEAR_REAL:
                is_better = abs(new[metric]["value"] - new[metric]["real"]) < abs(
                    old[metric]["value"] - old[metric]["real"]
                )
            change = "+" * (difference > 0) + number(difference)
            verdict = "within noise" if is_noise else "better" if is_better else "worse"
        rows.append((metric, *(with_margin(s[metric]) if metric in s else "–" for s in (old, new)), change, verdict))
    reasons = " and ".join(PROTOCOL.get(key, escape(key)) for key in unlike)
    notes = [f"**Not everything is comparable:** the two sides differ in {reasons}."] if unlike else []
    worse = [row[0] for row in rows if row[-1] == "worse"]
    return [*notes, table(["Metric", "Before", "After", "Change", "Verdict"], rows)], worse


def _sheets(name: str, base: Revision, head: Revision, pictures: Path | None, blob_url: str | None) -> list[str]:
    path = f"reports/{name}/samples.png"
    sheets = {"before": base.read(path), "after": head.read(path)}
    if not all(sheets.values()) or sheets["before"] == sheets["after"]:
        return []
    if blob_url and head.commit:
        links = [f"{blob_url.rstrip('/')}/{revision.commit}/{quote(path)}?raw=true" for revision in (base, head)]
    elif pictures:
        links = [f"{quote(pictures.name)}/{quote(name, safe='')}-{side}.png" for side in sheets]
        for side, data in sheets.items():
            with staged(pictures / f"{Path(name).name}-{side}.png") as partial:
                partial.write_bytes(data or b"")
    else:
        return [f"The sample sheet, {escape(path)}, has changed. With `--out`, the report shows both."]
    return [f"The same seeds, {side}:\n\n![{side}]({link})" for side, link in zip(sheets, links, strict=True)]
