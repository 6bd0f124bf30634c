"""A study as Markdown, CSV, LaTeX or one HTML page."""

import base64
from collections.abc import Callable
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.markdown import escape, table
from impasto_core.outputs import OutputKind, has_mark
from impasto_evaluation.comparison.charts import charts, group_colours
from impasto_evaluation.comparison.study import Study
from impasto_evaluation.reports.spreadsheets import write_csv
from impasto_evaluation.reports.templates import render_page

MARK = "Written by impasto compare"
CSV_HEADINGS = ("group", "runs", "seeds", "metric", "count", "mean", "sd", "verdict_against_a")
COMPARISON = OutputKind("comparison", has_mark(MARK, ",".join(CSV_HEADINGS)))

LATEX_SPECIALS = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"±": r"$\pm$", "–": "--", "\n": " "}
)


def _metric_rows(study: Study) -> list[list[str]]:
    """Return a row for each metric, in which each group has its figure and its verdict."""
    rows = []
    for metric in study.metrics:
        cells = [metric]
        for label, group in study.groups.items():
            verdict = study.verdicts[label].get(metric)
            cells.append(f"{group.describe(metric)}, {verdict}" if verdict else group.describe(metric))
        rows.append(cells)
    return rows


def markdown(study: Study) -> str:
    """Return the table of settings, the table of metrics and the notes."""
    paragraphs = [
        "# Comparison",
        table(["Group", *study.groups], study.setup_rows()),
        table(["Metric", *study.groups], _metric_rows(study)),
        "\n".join(map(escape, study.notes())),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _write_markdown(study: Study, path: Path) -> None:
    path.write_text(f"{markdown(study)}\n<!-- {MARK} -->\n", "utf-8")


def _write_csv(study: Study, path: Path) -> None:
    """Write a row for each group and metric, with unrounded numbers and a column for each differing setting."""
    rows = []
    for position, (label, group) in enumerate(study.groups.items()):
        runs = " ".join(run.name for run in group.runs)
        seeds = " ".join(str(run.seed) for run in group.runs)
        settings = [_csv_cell(values[position]) for values in study.differing_settings.values()]
        for metric in study.metrics:
            count = len(group.scores(metric))
            if count:
                figures = [count, group.mean(metric), group.deviation(metric), study.verdicts[label].get(metric)]
                rows.append([label, runs, seeds, metric, *figures, *settings])
    write_csv(path, [*CSV_HEADINGS, *study.differing_settings], rows)


def _csv_cell(value: object) -> object:
    return value if isinstance(value, int | float) else str(value)


def _write_latex(study: Study, path: Path) -> None:
    """Write a `tabular`, which needs the booktabs package. The notes go into comments, for the caption."""

    def row(cells: list[str]) -> str:
        return " & ".join(cell.translate(LATEX_SPECIALS) for cell in cells) + r" \\"

    _, *seeds_and_settings = study.setup_rows()
    lines = [
        f"% {MARK}. It needs \\usepackage{{booktabs}}.",
        *(f"% {' '.join(note.split())}" for note in study.notes()),
        r"\begin{tabular}{l" + "l" * len(study.groups) + "}",
        r"\toprule",
        row(["", *study.groups]),
        r"\midrule",
        *map(row, seeds_and_settings),
        r"\midrule",
        *map(row, _metric_rows(study)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def _write_html(study: Study, path: Path) -> None:
    """Write one page that needs no other file, with the tables, the curves and each group's sample sheet."""
    sheets = []
    for label, group in study.groups.items():
        run = next((run for run in group.runs if run.sheet), None)
        if run and run.sheet:
            sheets.append({"label": label, "run": run.name, "base64": base64.b64encode(run.sheet).decode()})
    page = render_page(
        "comparison", mark=MARK, study=study, colours=group_colours(study), charts=charts(study), sheets=sheets
    )
    path.write_text(page, "utf-8")


WRITERS: dict[str, Callable[[Study, Path], None]] = {
    ".md": _write_markdown,
    ".csv": _write_csv,
    ".tex": _write_latex,
    ".html": _write_html,
}


def output_files(out: Path) -> list[Path]:
    """Return `out` if it ends as one of the formats does, or a file of each format if it is a folder.

    This raises an ImpastoError unless all of them may be written.
    """
    if out.suffix.lower() in WRITERS:
        paths = [out]
    elif out.is_dir() or not out.suffix:
        paths = [out / f"comparison{suffix}" for suffix in WRITERS]
    else:
        raise ImpastoError(f"{out} is of no known format. End it in {', '.join(WRITERS)}, or give a folder for all.")
    for path in paths:
        COMPARISON.check(path)
    return paths


def write_study(study: Study, path: Path) -> None:
    """Write a study in the format that the path's ending names."""
    with COMPARISON.write(path) as partial:
        WRITERS[path.suffix.lower()](study, partial)
