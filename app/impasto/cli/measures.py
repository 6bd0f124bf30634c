"""Commands that measure models and report on them."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from impasto.cli.options import DATASET, DatasetFolder, Device, Devices, ModelFolder, reports_of
from impasto.project.params import load_params, with_flags
from impasto.project.pull_request import compare
from impasto.project.records import Revision
from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_evaluation.reports.paper_table import logo_table, paper_table

app = typer.Typer()
Markdown = Annotated[Path | None, Option(help="The Markdown file to write. Default: print it.")]
MAIN = Path("models/main")


@app.command()
def evaluate(
    model: Annotated[Path | None, Argument(help="A model. Default: models/main.")] = None,
    dataset: DatasetFolder = DATASET,
    out: Annotated[Path | None, Option(help="The metrics file. Default: metrics/NAME.json.")] = None,
    images: Annotated[
        Path | None, Option(help="Score these pictures, from any generator, in place of a model.")
    ] = None,
    samples: Annotated[int | None, Option(help="How many pictures to generate.")] = None,
    device: Device = None,
    devices: Devices = None,
) -> None:
    """Measure distances, precision and recall, adherence to conditions, and copying."""
    if model and images:
        raise ImpastoError("Give a model or --images, not both.")
    settings, reports = (
        with_flags(load_params().evaluate, samples=samples, devices=devices),
        reports_of(images or model or MAIN),
    )
    out = out or Path("metrics", f"{reports.name}.json")
    from impasto_evaluation.evaluate import evaluate_model, evaluate_pictures
    from impasto_training.engine.distributed import run_on_devices
    from impasto_training.hardware import choose_device

    job = partial(
        evaluate_pictures if images else evaluate_model, images or model or MAIN, dataset, settings, out, reports
    )
    if run_on_devices(job, choose_device(device), settings.devices).is_first:
        print(f"{(reports / 'evaluation/report.md').read_text('utf-8')}\nWrote {out} and {reports}.")


@app.command()
def review(
    model: ModelFolder = MAIN,
    dataset: DatasetFolder = DATASET,
    samples: Annotated[int, Option(min=1, max=1000, help="How many pictures to judge.")] = 100,
    device: Device = None,
) -> None:
    """Draw samples for a person to judge. Once all are answered, `evaluate` reports e_qual and e_art."""
    from impasto_dataset.dataset import Dataset
    from impasto_evaluation.review import start_review
    from impasto_training.hardware import choose_device
    from impasto_training.storage.models import load_model

    folder = start_review(load_model(model, choose_device(device)), Dataset(dataset), samples)
    print(f"Open {folder / 'pictures/index.html'}, fill in {folder / 'answers.csv'}, then evaluate again.")


@app.command()
def table(
    out: Markdown = None, logos: Annotated[bool, Option("--logos", help="As the logo supplement's Table 1.")] = False
) -> None:
    """Show every model's metrics as the art paper's Table 2, beside the published figures."""
    params = load_params()
    results = {name: Revision().document(f"metrics/{name}.json") for name in params.models}
    if absent := [name for name, each in results.items() if "details" not in each]:
        raise ImpastoError(f"There are no metrics in metrics/{absent[0]}.json. Run `dvc repro` first.")
    budgets = {name: (str(each.recipe), f"{each.kimg:g} kimg") for name in results if (each := params.training(name))}
    _emit(logo_table(results, budgets) if logos else paper_table(results), out)


@app.command()
def report(
    base: Annotated[str, Option(help="The git revision to compare with.")],
    head: Annotated[str | None, Option(help="The revision to judge. Default: the files as they are.")] = None,
    out: Markdown = None,
    blob_url: Annotated[
        str | None, Option(help="As in https://github.com/OWNER/NAME/blob, to link the sheets.")
    ] = None,
    fail_on_regression: Annotated[bool, Option("--fail-on-regression", help="Exit 1 if worse or stale.")] = False,
) -> None:
    """Write a pull request's changes of parameters, data and metrics, from what git holds."""
    pictures = out.with_name(f"{out.stem}-sheets") if out else None
    result = compare(Revision.named(base), Revision.named(head) if head else Revision(), pictures, blob_url)
    _emit(result.text, out)
    if fail_on_regression and (result.regressions or result.is_stale):
        print(f"Failed: {', '.join(result.regressions) or 'the metrics are stale'}.", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def check() -> None:
    """Fail if params.yaml has changed without dvc.lock and the metrics."""
    load_params()
    if problems := Revision().stale():
        raise ImpastoError("\n".join([*problems, "Run `dvc repro`, then commit dvc.lock and the metrics."]))
    print("dvc.lock and the metrics match params.yaml.")


def _emit(text: str, out: Path | None) -> None:
    if out is None:
        print(text, end="")
        return
    if out.exists() and not out.read_bytes().startswith(text.partition("\n")[0].encode()):
        raise ImpastoError(f"{out} exists and Impasto did not write it. Choose another name.")
    with staged(out) as partial:
        partial.write_text(text, "utf-8")
