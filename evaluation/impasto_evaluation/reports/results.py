"""The results of an evaluation, and the two files that store them. This module needs no numerical library.

`NAME.json` holds the values alone, which keeps DVC's tables of them short. `NAME.details.json` beside it holds
everything that helps to read them. In version 1 of the format, one file held both.
"""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, write_json
from impasto_core.formats import Format, Header
from impasto_core.markdown import table
from impasto_core.outputs import OutputKind, has_mark
from impasto_evaluation.score import Score

FORMAT_NAME = "impasto-metrics"
METRICS_FILE = OutputKind("metrics file", has_mark(f'"format": "{FORMAT_NAME} '))
# These keys of the two files are not metrics.
RESERVED_KEYS = ("format", "synthetic", "values_digest", "details", "protocol", "absent", "model", "settings")
STORED_DIGITS = 5
# The name of a metric that was measured against the held-out pictures begins with this.
HELD_OUT = "held_out_"
# This matches the name of the Fréchet distance whatever the feature extractor.
DISTANCE = r"(?:fid|fd_\w+)"


def _add_origin(document: Header) -> Header:
    """Version 1 did not record which model was measured, or with which settings."""
    return document | {"model": None, "settings": {}}


METRICS = Format("metrics", 2, migrations={1: _add_origin})


@dataclass(frozen=True)
class MeasuredModel:
    """The model that some results describe.

    `settings` are those of its training, resolved. If training began with earlier weights, `history` says so, in a
    clause such as "fine-tuned from the model 3fa9c1d27b0e4f58".
    """

    fingerprint: str
    settings: dict[str, Any]
    dataset_fingerprint: str | None = None
    images_seen: int | None = None
    history: str | None = None


@dataclass(frozen=True)
class Results:
    """The scores of one evaluation, under names such as `fid` or `adherence.style`.

    `protocol` holds what two evaluations must share for their numbers to be comparable. `absent` gives the reason for
    each metric that could not be measured. `synthetic` says that the data was drawn by Impasto. `settings` are those
    of the evaluation.
    """

    scores: dict[str, Score] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    synthetic: bool = False
    model: MeasuredModel | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: str | Path, read_file: Callable[[Path], bytes | None] | None = None) -> Self:
        """Read a metrics file and its details. A missing file gives results without scores.

        `read_file` returns the contents of a file, or None if it is missing. By default it reads from the disk.
        """
        try:
            document = _read_document(Path(path), read_file or _read_if_present)
            return cls._from_document(document) if document else cls()
        except ImpastoError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ImpastoError(f"{path} is no metrics file, or is damaged ({error!r}). Evaluate again.") from None

    @classmethod
    def _from_document(cls, document: Header) -> Self:
        scores = {}
        for metric, details in document["details"].items():
            if isinstance(document[metric], dict):
                for field_name, value in document[metric].items():
                    scores[f"{metric}.{field_name}"] = _stored_score(value, details[field_name])
            else:
                scores[metric] = _stored_score(document[metric], details)
        return cls(
            scores=scores,
            protocol=document["protocol"],
            absent=document.get("absent", {}),
            synthetic=document["synthetic"],
            model=MeasuredModel(**document["model"]) if document["model"] else None,
            settings=document["settings"],
        )

    def write(self, path: Path) -> None:
        """Write the metrics file, and the file of details beside it."""
        values = {name: _rounded(score.value) for name, score in self.scores.items()}
        details = {
            name: {key: _rounded(value) for key, value in {"margin": score.margin, **score.details}.items()}
            for name, score in self.scores.items()
        }
        stored_format = f"{FORMAT_NAME} {METRICS.version}"
        values_document = {"format": stored_format, "synthetic": self.synthetic, **_nested(values)}
        details_document = {
            "format": stored_format,
            "values_digest": digest(values_document),
            "details": _nested(details),
            "absent": self.absent,
            "protocol": self.protocol,
            "model": asdict(self.model) if self.model else None,
            "settings": self.settings,
        }
        with METRICS_FILE.write(path) as values_file, METRICS_FILE.write(details_path(path)) as details_file:
            write_json(values_file, values_document)
            write_json(details_file, details_document)

    def find(self, pattern: str) -> dict[str, Score]:
        """Return the scores whose whole names match a regular expression."""
        return {name: score for name, score in self.scores.items() if re.fullmatch(pattern, name)}

    def table(self) -> str:
        """Return a Markdown table of every score with its details."""
        rows = []
        for name, score in self.scores.items():
            details = ", ".join(f"{key} {format_number(value)}" for key, value in score.details.items())
            rows.append((name, format_score(score), details))
        return table(["Metric", "Value, 95% interval", "Beside it"], rows)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={format_number(score.value)}" for name, score in self.scores.items())
        return f"Results({values})"

    def _repr_markdown_(self) -> str:
        """Show the table in a notebook."""
        return self.table()


def details_path(path: Path) -> Path:
    """Return the file of details that belongs to a metrics file."""
    return path.with_name(f"{path.name.removesuffix('.json')}.details.json")


def _read_document(path: Path, read_file: Callable[[Path], bytes | None]) -> Header:
    """Return the keys of a metrics file together with those of its details, in the current version of the format."""
    document = json.loads(read_file(path) or b"{}")
    if not document:
        return {}
    version = int(document.get("format", "1").removeprefix(FORMAT_NAME))
    document = METRICS.upgrade(document, version, path)
    if "details" in document:
        return document

    details = json.loads(read_file(details_path(path)) or b"{}")
    if details.get("values_digest") != digest(document):
        raise ImpastoError(
            f"{path} has no matching {details_path(path).name} beside it. Evaluate again, and commit both files. "
            "dvc.yaml must list the second among the evaluate stage's `outs`, with `cache: false`."
        )
    return document | details


def _read_if_present(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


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
