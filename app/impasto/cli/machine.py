"""The commands that examine and time this machine: `doctor` and `bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from impasto.bench.settings import BenchSettings
from impasto.cli.options import Device
from impasto.project.params import with_flags

app = typer.Typer()


@app.command()
def doctor(device: Device = None) -> None:
    """Say which device, compiler, kernels and precision will be used, and how to fix what is missing."""
    from impasto.bench.doctor import findings
    from impasto_training.hardware import choose_device

    for topic, finding in findings(choose_device(device)):
        print(f"{topic:11}{finding}", flush=True)


@app.command()
def bench(
    part: Annotated[
        list[str] | None,
        Option(
            help="parity, kernels, training, generation, dataset, metrics, recipes or commands. "
            "Default: all but the last two, which download pretrained networks."
        ),
    ] = None,
    resolution: Annotated[list[int] | None, Option(help="Default: 64 on a CPU, 256 and 512 on a GPU.")] = None,
    precision: Annotated[list[str] | None, Option(help="float32, bfloat16 or float16.")] = None,
    batch: Annotated[int | None, Option(help="Default: 32.")] = None,
    rounds: Annotated[int | None, Option(help="Each figure is the median of this many. Default: 3.")] = None,
    plain: Annotated[bool, Option(help="Whether to time the plain path too.")] = True,
    against: Annotated[Path | None, Option(help="A Python file to run, with another implementation.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    device: Device = None,
) -> None:
    """Check the kernels, then time them, training, generation, dataset build and metrics on random data."""
    settings = with_flags(
        BenchSettings(),
        parts=part,
        resolutions=resolution,
        precisions=precision,
        batch=batch,
        rounds=rounds,
        plain=plain,
        against=against,
    )

    from impasto.bench.run import machine, run
    from impasto_training.hardware import choose_device

    chosen_device = choose_device(device)
    description = machine(chosen_device)
    if as_json:
        rows = [asdict(row) for row in run(settings, chosen_device)]
        print(json.dumps(description | {"rows": rows}, indent=2))
        return

    print(", ".join(f"{key} {value}" for key, value in description.items()), flush=True)
    for row in run(settings, chosen_device):
        print(row, flush=True)
