"""The `impasto studio` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from impasto.cli.options import Device, ModelFolder, Upscaler
from impasto.project.params import load_params

app = typer.Typer()


@app.command()
def studio(
    model: ModelFolder,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[str, Option(help="Any other lets all who can reach it use the model.")] = "127.0.0.1",
    dataset: Annotated[Path | None, Option(help="For judging. Default: the model's own, if it is in data/.")] = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Steer, edit and judge a model in a web page."""
    settings = load_params().evaluate

    from impasto.studio.server import serve
    from impasto.studio.workspace import Options

    serve(model, Options(settings, dataset, device, upscaler), host, port)
