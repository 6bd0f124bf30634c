"""The commands that describe and convert whole models: `info`, `import` and `export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import impasto
from impasto.cli.options import ModelFolder

app = typer.Typer()


@app.command()
def info(path: Annotated[Path, Argument(help="A model, or a PNG that one made.")]) -> None:
    """List a model's fields, values and directions, or say how a picture was made."""
    from impasto.directions import saved_directions
    from impasto.provenance import read_record

    if path.is_file():
        tensors_of_every_cell = {"cells": {"__all__": {"__all__": {"tensors"}}}}
        print(read_record(path).model_dump_json(indent=2, exclude=tensors_of_every_cell))
        return

    model = impasto.load(path, "cpu")
    print(model.describe())
    directions = saved_directions(model)
    if directions:
        print(f"Directions: {', '.join(directions)}")


@app.command("import")
def import_model(
    pickle: Annotated[Path, Argument(help="A .pkl of NVIDIA's StyleGAN2-ADA for PyTorch.")],
    out: Annotated[Path | None, Option(help="The model's folder. Default: models/NAME, after the file.")] = None,
) -> None:
    """Convert one of NVIDIA's models, without running the code inside it."""
    from impasto_training.storage.importing import import_model

    out = out or Path("models", pickle.stem)
    import_model(pickle, out)
    print(f"Wrote {out}.")


@app.command()
def export(model: ModelFolder, out: Annotated[Path, Option(help="The .onnx file to write.")]) -> None:
    """Write the generator as ONNX."""
    from impasto.onnx_export import export_onnx

    export_onnx(impasto.load(model, "cpu"), out)
    print(f"Wrote {out}.")
