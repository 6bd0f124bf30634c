"""The results of an evaluation, and the metrics file that stores them. This module needs no numerical library."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from impasto_core.files import write_json
from impasto_core.markdown import table
from impasto_core.outputs import OutputKind, has_mark
from impasto_evaluation.score import Score

FORMAT = "impasto-metrics 1"
METRICS_FILE = OutputKind("metrics file", has_mark("impasto-metrics"))
STORED_DIGITS = 5


@dataclass(frozen=True)
class Results:
    """The scores of one evaluation, under names such as `fid` or `adherence.style`.

    `protocol` holds what two evaluations must share for their numbers to be comparable. `absent` gives the reason for
    each metric that could not be measured. `synthetic` says that the data was drawn by Impasto.
    """

    scores: dict[str, Score] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    synthetic: bool = False

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        """Read the contents of a metrics file. An empty document gives results without scores."""
        scores = {}
        for metric, details in document.get("details", {}).items():
            if isinstance(document[metric], dict):
                for field_name, value in document[metric].items():
                    scores[f"{metric}.{field_name}"] = _stored_score(value, details[field_name])
            else:
                scores[metric] = _stored_score(document[metric], details)
        return cls(
            scores=scores,
            protocol=document.get("protocol", {}),
            absent=document.get("absent", {}),
            synthetic=document.get("synthetic", False),
        )

    def write(self, path: Path) -> None:
        """Write the metrics file."""
        values = {name: _rounded(score.value) for name, score in self.scores.items()}
        details = {
            name: {key: _rounded(value) for key, value in {"margin": score.margin, **score.details}.items()}
            for name, score in self.scores.items()
        }
        document = {"format": FORMAT, "synthetic": self.synthetic, **_nested(values)}
        document |= {"details": _nested(details), "protocol": self.protocol}
        if self.absent:
            document["absent"] = self.absent
        with METRICS_FILE.write(path) as partial:
            write_json(partial, document)

    def markdown(self) -> str:
        """Return a table of every score with its details."""
        rows = []
        for name, score in self.scores.items():
            details = ", ".join(f"{key} {format_number(value)}" for key, value in score.details.items())
            rows.append((name, format_score(score), details))
        paragraphs = [
            "# Metrics, on synthetic data" if self.synthetic else "# Metrics",
            table(["Metric", "Value, 95% interval", "Beside it"], rows),
            *(f"There is no {name}: {reason}." for name, reason in self.absent.items()),
        ]
        return "\n\n".join(paragraphs) + "\n"


def _stored_score(value: float, stored_details: dict[str, float]) -> Score:
    details = dict(stored_details)
    margin = details.pop("margin")
    return Score(value, margin, details)


def _nested(by_name: dict[str, Any]) -> dict[str, Any]:
    """Turn each name `metric.field` into a key `field` under a key `metric`."""
    nested: dict[str, Any] = {}
    for name, value in by_name.items():
        metric, _, field_name = name.partition(".")
        if field_name:
            nested.setdefault(metric, {})[field_name] = value
        else:
            nested[metric] = value
    return nested


def _rounded(value: float) -> float:
    """Drop the digits that differ from one processor to the next. Counts stay as they are."""
    return value if isinstance(value, int) else float(f"{value:.{STORED_DIGITS}g}")


def format_number(value: float) -> str:
    """Show three significant digits, or all the digits of a large number."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def format_score(score: Score) -> str:
    """Show a score as `value ± margin`, with two significant digits of the margin."""
    margin = float(f"{score.margin:.2g}")
    return f"{format_number(score.value)} ± {format_number(margin)}"
