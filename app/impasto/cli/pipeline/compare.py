"""The command that compares runs: `compare`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def compare(
    runs: Annotated[
        list[str] | None,
        Argument(
            help="Models, git revisions or DVC experiments, as in models/a, HEAD~1, v2:small or 'lr-*'. The first is "
            "the baseline. Default: the current commit's experiments, or else the project's models."
        ),
    ] = None,
    out: Annotated[
        list[Path] | None,
        Option(
            help="A file to write, ending in .md, .csv, .tex or .html, or a folder for all four. It may be repeated."
        ),
    ] = None,
) -> None:
    """Show the settings and metrics of runs side by side. Runs that differ only in seed are judged together."""
    from impasto.project.experiments import find_runs
    from impasto_evaluation.comparison.documents import markdown, output_files, write_study
    from impasto_evaluation.comparison.study import Study

    paths = [path for given in out or [] for path in output_files(given)]
    has_page = any(path.suffix.lower() == ".html" for path in paths)
    study = Study(find_runs(runs or [], with_curves=has_page))

    print(markdown(study), end="")
    for path in paths:
        write_study(study, path)
    if paths:
        print(f"\nWrote {', '.join(map(str, paths))}.")
