"""The commands that measure a model: `evaluate` by metrics, and `review` by a person's judgement."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from impasto.cli.options import DEFAULT_DATASET, DatasetFolder, Device, Devices, ModelFolder
from impasto.project.params import load_params, stage_device, with_flags
from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    import torch

    from impasto_evaluation.evaluate import Evaluation
    from impasto_training.engine.distributed import ProcessGroup

DEFAULT_MODEL = Path("models/main")

app = typer.Typer()


@app.command()
def evaluate(
    model: Annotated[Path | None, Argument(help="A model. Default: models/main.")] = None,
    dataset: DatasetFolder = DEFAULT_DATASET,
    out: Annotated[
        Path | None,
        Option(help="The metrics file. Default: metrics/NAME.json, or NAME-on-DATASET.json for another dataset."),
    ] = None,
    images: Annotated[
        Path | None, Option(help="Score these pictures, from any generator, in place of a model.")
    ] = None,
    samples: Annotated[int | None, Option(help="How many pictures to generate.")] = None,
    trained_on: Annotated[
        Path | None, Option(help="The dataset that the model learnt from. Default: it is found by fingerprint.")
    ] = None,
    device: Device = None,
    devices: Devices = None,
) -> None:
    """Measure distances, precision and recall, adherence to conditions, and copying."""
    if model and images:
        raise ImpastoError("Give a model or --images, not both.")
    settings = with_flags(load_params().evaluate, samples=samples, devices=devices)
    subject = images or model or DEFAULT_MODEL

    from impasto_evaluation.evaluate import evaluate_model, evaluate_pictures
    from impasto_training.engine.distributed import run_on_devices

    measure = evaluate_pictures if images else evaluate_model
    job = partial(measure, subject, dataset, settings, out=out, trained_on=trained_on)
    run_on_devices(partial(_measure_and_print, job), stage_device(device), settings.devices)


def _measure_and_print(job: Callable[..., "Evaluation"], device: "torch.device", group: "ProcessGroup") -> None:
    """Do one process's share of an evaluation. The first process prints the main figures."""
    from impasto_evaluation.reports.page import PAGE, summary

    evaluation = job(device, group)
    if group.is_first:
        destination = evaluation.destination
        print(*summary(evaluation.results), sep="\n")
        print(f"Wrote {destination.metrics}. Pictures and all metrics are in {destination.reports}/evaluation/{PAGE}.")


@app.command()
def review(
    model: ModelFolder = DEFAULT_MODEL,
    dataset: DatasetFolder = DEFAULT_DATASET,
    samples: Annotated[int, Option(min=1, max=1000, help="How many pictures to judge.")] = 100,
    device: Device = None,
) -> None:
    """Draw samples for a person to judge. Once all are answered, `evaluate` reports e_qual and e_art."""
    from impasto_dataset.dataset import Dataset
    from impasto_evaluation.review import restore_pictures, review_folder, start_review
    from impasto_training.storage.models import load_model

    stored = load_model(model, stage_device(device))
    if restore_pictures(stored, lambda: Dataset(dataset)):
        folder = review_folder(stored)
    else:
        folder = start_review(stored, Dataset(dataset), samples)
    print(f"Open {folder / 'pictures/index.html'}, fill in {folder / 'answers.csv'}, then evaluate again.")
