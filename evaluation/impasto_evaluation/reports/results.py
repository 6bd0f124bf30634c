"""Reading a metrics file, and showing it as Markdown. This needs no numerical library."""

from collections.abc import Iterator
from typing import Any

from impasto_core.markdown import table

FORMAT = "impasto-metrics 1"
HIGHER_IS_BETTER = ("precision", "recall", "adherence", "e_qual", "inception_score")
# More of these is neither better nor worse; they should match the real pictures'.
NEAR_REAL = ("sharpness", "ms_ssim")
NEEDS_CONDITIONS = ("fjd", "intra", "adherence", "e_art", "e_qual")


def scores(results: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Each metric, as `name` or `name.field`, to its `value`, `margin` and context."""

    def walk() -> Iterator[tuple[str, dict[str, float]]]:
        for name, details in results.get("details", {}).items():
            if isinstance(results[name], dict):
                yield from ((f"{name}.{field}", {"value": v} | details[field]) for field, v in results[name].items())
            else:
                yield name, {"value": results[name]} | details

    return dict(walk())


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def with_margin(score: dict[str, float]) -> str:
    margin = float(f"{score['margin']:.2g}")
    return f"{number(score['value'])} ± {number(margin)}"


def markdown(results: dict[str, Any]) -> str:
    rows = [
        (name, with_margin(s), ", ".join(f"{k} {number(v)}" for k, v in s.items() if k not in ("value", "margin")))
        for name, s in scores(results).items()
    ]
    title = "# Metrics" + ", on synthetic data" * results["synthetic"]
    absent = "".join(f"\nThere is no {name}: {reason}.\n" for name, reason in results.get("absent", {}).items())
    return f"{title}\n\n{table(['Metric', 'Value, 95% interval', 'Beside it'], rows)}\n{absent}"
