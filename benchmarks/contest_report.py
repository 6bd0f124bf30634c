"""The table and the curves of all the contest's trials so far."""

import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator


def read_scores(work: Path, part: str) -> pd.DataFrame:
    """Return a row for each variant, seed and moment that has been scored on `part`."""
    rows = []
    for path in sorted(work.glob(f"*/seed-*/*/{part}.json")):
        variant, seed, moment, _ = path.relative_to(work).parts
        progress = json.loads(path.with_name("progress.json").read_bytes())
        scores = json.loads(path.read_bytes())
        rows.append({"variant": variant, "seed": seed, "moment": moment} | progress | scores)
    return pd.DataFrame(rows).sort_values(["variant", "seed", "minutes"])


def summary_table(scores: pd.DataFrame) -> str:
    """Return a table with a row for each variant and moment, whose cells list the seeds' values."""
    by_moment = scores.drop(columns="seed").groupby(["variant", "moment"], sort=False)
    return by_moment.agg(lambda values: ", ".join(f"{value:.3g}" for value in values)).to_string()


def draw_curves(scores: pd.DataFrame, field: str, path: Path) -> None:
    """Plot the distances and the recall against time, with a line for each trial."""
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    wanted = (f"distance, {field} only", f"recall, {field} only", "distance, all fields")
    # A dataset with one field has no scores for all fields.
    names = [name for name in wanted if name in scores]
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        for number, (variant, trials) in enumerate(scores.groupby("variant")):
            for _, trial in trials.groupby("seed"):
                (line,) = axes.plot(trial["minutes"], trial[name], color=f"C{number}", marker="o")
            line.set_label(variant)
        axes.set(xscale="log", xlabel="minutes of training", ylabel=name, ylim=(0, None))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)
