"""Where an evaluation writes, chosen so that it never replaces the reports of a different evaluation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

METRICS = Path("metrics")
MODELS = Path("models")
REPORTS = Path("reports")


@dataclass(frozen=True)
class Destination:
    """An evaluation's metrics file, and the folder of its page and sheets."""

    metrics: Path
    reports: Path

    @classmethod
    def for_model(cls, model: Path, other_dataset: Path | None, out: Path | None) -> Self:
        """Return the destination of a model's evaluation. `other_dataset` is None for the model's usual dataset.

        The reports take the name of the metrics file, so `reports/main` always goes with `metrics/main.json`.
        """
        name = _distinct_name(model)
        if out is None:
            if other_dataset is not None:
                name = f"{name}-on-{other_dataset.resolve().name}"
            return cls(METRICS / f"{name}.json", REPORTS / name)
        if out.resolve().parent == METRICS.resolve():
            return cls(out, REPORTS / out.name.removesuffix(".json"))
        return cls(out, REPORTS / f"{name}-{out.stem}")

    @classmethod
    def for_pictures(cls, source: Path, out: Path | None) -> Self:
        """Return the destination of the evaluation of a folder or an archive of pictures."""
        name = _distinct_name(source)
        return cls(out or METRICS / f"{name}.json", REPORTS / name)


def _distinct_name(path: Path) -> str:
    """Return the last part of `path`, after its folder's name if one of the project's own models has that name too."""
    resolved = path.resolve()
    namesake = MODELS / resolved.name
    if namesake.exists() and namesake.resolve() != resolved:
        return f"{resolved.parent.name}-{resolved.name}"
    return resolved.name
