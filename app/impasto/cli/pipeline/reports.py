"""The commands that report on stored metrics without running a model: `table`, `report` and `check`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from impasto.project.params import load_params
from impasto.project.records import Revision
from impasto_core.errors import ImpastoError
from impasto_core.outputs import OutputKind
from impasto_evaluation.reports.paper_table import logo_table, paper_table

MarkdownOut = Annotated[Path | None, Option(help="The Markdown file to write. Default: print it.")]

app = typer.Typer()


@app.command()
def table(
    out: MarkdownOut = None,
    logos: Annotated[bool, Option("--logos", help="As the logo supplement's Table 1.")] = False,
) -> None:
    """Show every model's metrics as the art paper's Table 2, beside the published figures."""
    params = load_params()
    results = {}
    budgets = {}
    for name in params.models:
        results[name] = Revision().results(name)
        if not results[name].scores:
            raise ImpastoError(f"There are no metrics in metrics/{name}.json. Run `dvc repro` first.")
        training = params.training(name)
        budgets[name] = (str(training.recipe), f"{training.kimg:g} kimg")

    text = logo_table(results, budgets) if logos else paper_table(results)
    _print_or_write(text, out)


@app.command()
def report(
    base: Annotated[str, Option(help="The git revision to compare with.")],
    head: Annotated[str | None, Option(help="The revision to judge. Default: the files as they are.")] = None,
    out: MarkdownOut = None,
    blob_url: Annotated[
        str | None, Option(help="As in https://github.com/OWNER/NAME/blob, to link the sheets.")
    ] = None,
    fail_on_regression: Annotated[bool, Option("--fail-on-regression", help="Exit 1 if worse or stale.")] = False,
) -> None:
    """Write a pull request's changes of parameters, data and metrics, from what git holds."""
    from impasto.project.pull_request import report_changes

    base_revision = Revision.named(base)
    head_revision = Revision.named(head) if head else Revision()
    sheets_folder = out.with_name(f"{out.stem}-sheets") if out else None
    comparison = report_changes(base_revision, head_revision, sheets_folder, blob_url)
    _print_or_write(comparison.text, out)

    if fail_on_regression and (comparison.regressions or comparison.is_stale):
        reason = ", ".join(comparison.regressions) or "the metrics are stale"
        print(f"Failed: {reason}.", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def check() -> None:
    """Fail if params.yaml has changed without dvc.lock and the metrics."""
    load_params()  # An invalid params.yaml fails the check too.
    problems = Revision().stale()
    if problems:
        raise ImpastoError("\n".join([*problems, "Run `dvc repro`, then commit dvc.lock and the metrics."]))
    print("dvc.lock and the metrics match params.yaml.")


def _print_or_write(text: str, out: Path | None) -> None:
    """Print a report, or write it to `out`. An existing file is replaced only if it has the same heading."""
    if out is None:
        print(text, end="")
        return
    heading, _, _ = text.partition("\n")
    report_file = OutputKind("report", is_ours=lambda path: path.read_bytes().startswith(heading.encode()))
    with report_file.write(out) as partial:
        partial.write_text(text, "utf-8")
