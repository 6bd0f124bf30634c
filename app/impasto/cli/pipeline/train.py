"""The `impasto train` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from impasto.cli.options import DEFAULT_DATASET, DatasetFolder, Device, Devices, reports_folder
from impasto.project.params import Params, load_params, with_flags

app = typer.Typer()


@app.command()
def train(
    dataset: DatasetFolder = DEFAULT_DATASET,
    out: Annotated[Path | None, Option(help="The model's folder. Default: models/NAME.")] = None,
    name: Annotated[str | None, Option(help="An entry of `models` in params.yaml.")] = None,
    kimg: Annotated[float | None, Option(help="Thousands of real pictures to show.")] = None,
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
    params = load_params()
    if out is None:
        first_name = next(iter(params.models), "main")
        out = Path("models", name or first_name)
    name = name or _entry_for(out, params)
    flags = {"kimg": kimg, "seed": seed, "start_from": start_from, "devices": devices}
    settings = with_flags(params.training(name), **flags)
    stated = params.stated_training(name) | {key: value for key, value in flags.items() if value is not None}

    from impasto_dataset.dataset import Dataset

    # Opening the dataset first shows a wrong path before the seconds that PyTorch takes to load.
    Dataset(dataset)

    from impasto_training.engine.distributed import run_on_devices
    from impasto_training.hardware import choose_device
    from impasto_training.train import train

    reports = reports_folder(out) / "training"
    job = partial(train, settings, dataset, out, reports, match_code, stated=stated, restart=restart)
    process = run_on_devices(job, choose_device(device), settings.devices)
    if process.is_first:
        print(f"Wrote {out}. Curves and sample grids are in {reports}.")


def _entry_for(out: Path, params: Params) -> str | None:
    """Return the entry of `models` that is named like the output folder, else `main` if there is such an entry."""
    for name in (out.name, "main"):
        if name in params.models:
            return name
    return None
