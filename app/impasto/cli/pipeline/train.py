"""The `impasto train` command."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from impasto.cli.options import DEFAULT_DATASET, DatasetFolder, Device, Devices
from impasto.project.params import load_params

app = typer.Typer()


@app.command()
def train(
    dataset: DatasetFolder = DEFAULT_DATASET,
    out: Annotated[Path | None, Option(help="The model's folder. Default: models/NAME.")] = None,
    name: Annotated[str | None, Option(help="An entry of `models` in params.yaml.")] = None,
    kimg: Annotated[float | None, Option(help="Thousands of real pictures to show.")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long in all, in place of --kimg.")] = None,
    seed: Annotated[int | None, Option(help="Decides the initial weights and every draw.")] = None,
    start_from: Annotated[str | None, Option("--from", help="A model to fine-tune.")] = None,
    device: Device = None,
    devices: Devices = None,
    restart: Annotated[
        bool, Option("--restart", help="Start afresh with today's defaults. Earlier runs and models are kept.")
    ] = False,
    match_code: Annotated[bool, Option("--match-code", help="Only resume runs of this very source code.")] = False,
) -> None:
    """Train a model. An interrupted run resumes, and a higher --kimg extends a finished one."""
    from impasto_dataset.dataset import Dataset

    # A wrong name or path shows before the seconds that PyTorch takes to load.
    load_params().check_name(name)
    Dataset(dataset)

    from impasto.project.training import Training

    flags = {"kimg": kimg, "minutes": minutes, "seed": seed, "start_from": start_from, "devices": devices}
    training = Training.of(name, out, {key: value for key, value in flags.items() if value is not None})
    if os.environ.get("DVC_STAGE", "").startswith("train") and name and training.settings.start_from:
        from impasto.project.pipeline import track_source

        track_source(name, training.settings.start_from)
    process = training.run(dataset, device, restart=restart, match_code=match_code)
    if process.is_first:
        print(f"Wrote {training.out}. Curves and sample grids are in {training.reports / 'training'}.")
