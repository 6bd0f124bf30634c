"""The commands that list, describe, convert and share whole models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import impasto
from impasto.cli.options import Device, ModelFolder

app = typer.Typer()


@app.command("models")
def list_models(
    name: Annotated[Path | None, Argument(help="A model's name or folder. Default: all.")] = None,
) -> None:
    """List the project's models, and the earlier ones that training has replaced."""
    from impasto.project import catalogue

    entries = catalogue.list_models(None if name is None else name.name)
    print(catalogue.format_listing(entries) if entries else "There are no such models in this project.")


@app.command()
def info(path: Annotated[Path, Argument(help="A model, or a PNG that one made.")]) -> None:
    """List a model's fields, values and directions, or say how a picture was made."""
    from impasto.directions import saved_directions
    from impasto.provenance import read_record

    if path.is_file() and path.suffix.lower() != ".pkl":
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


@app.command()
def push(
    model: ModelFolder,
    repository: Annotated[str, Argument(help="OWNER/NAME on the Hugging Face Hub.")],
    public: Annotated[bool, Option("--public", help="Let everybody see it. Default: a private repository.")] = False,
    terms: Annotated[
        str | None, Option(help="Where the training data is from, and on what terms. --public needs it.")
    ] = None,
    licence: Annotated[str | None, Option("--license", help="The model's licence, as in cc-by-nc-4.0.")] = None,
    discriminator: Annotated[
        bool, Option("--discriminator", help="Also upload the discriminator, which helps others to fine-tune.")
    ] = False,
    device: Device = None,
) -> None:
    """Upload a model to the Hugging Face Hub, with a card of its conditions, samples and metrics."""
    from impasto.hub.model_card import Terms
    from impasto.hub.push import push

    address = push(
        model, repository, Terms(licence, terms), public=public, with_discriminator=discriminator, device=device
    )
    print(f"Uploaded {model} to {address}, which is {'public' if public else 'private'}.")
