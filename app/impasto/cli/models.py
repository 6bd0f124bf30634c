"""Commands that use a model as a whole."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import impasto
from impasto.cli.arguments import parse_conditions, parse_seeds
from impasto.cli.options import Condition, Device, ModelFolder, Out, Psi
from impasto.project.params import load_params
from impasto.truncation import DEFAULT_PSI, Centre, Truncation
from impasto_core.errors import ImpastoError
from impasto_dataset.settings import Fit

app = typer.Typer()


@app.command()
def generate(
    model: ModelFolder,
    out: Out,
    seeds: Annotated[str, Option(help="Numbers and ranges, as in 0-7 or 1,5,9.")] = "0-7",
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    centre: Annotated[
        Centre, Option(help="Truncate towards the condition's centre of mass, or the global one.")
    ] = "conditional",
    cutoff: Annotated[int | None, Option(help="Truncate only this many of the first layers.")] = None,
    device: Device = None,
) -> None:
    """Write seed0000.png and so on."""
    numbers, conditions = parse_seeds(seeds), parse_conditions(condition or [])
    truncation = Truncation.of(psi, centre, cutoff)
    from impasto.boards import save_pictures

    loaded = impasto.load(model, device)
    latents = loaded.stream(numbers, conditions, truncation)
    save_pictures(loaded, ((out / f"seed{latent.origin['seed']:04d}.png", latent) for latent in latents))
    print(f"Wrote {len(numbers)} pictures to {out}." + " The model learnt from synthetic data." * loaded.card.synthetic)


@app.command()
def studio(
    model: ModelFolder,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[str, Option(help="Any other lets all who can reach it use the model.")] = "127.0.0.1",
    dataset: Annotated[Path | None, Option(help="For judging. Default: the model's own, if it is in data/.")] = None,
    device: Device = None,
) -> None:
    """Steer, edit and judge a model in a web page."""
    settings = load_params().evaluate
    from impasto.studio.server import serve

    serve(impasto.load(model, device), dataset, settings, host, port)


@app.command()
def info(path: Annotated[Path, Argument(help="A model, or a PNG that one made.")]) -> None:
    """List a model's fields, values and directions, or say how a picture was made."""
    from impasto.directions import saved_directions
    from impasto.provenance import read_record

    if path.is_file():
        print(read_record(path).model_dump_json(indent=2, exclude={"cells": {"__all__": {"__all__": {"tensors"}}}}))
        return
    model = impasto.load(path, "cpu")
    print(model.describe())
    if names := saved_directions(model):
        print(f"Directions: {', '.join(names)}")


@app.command()
def regenerate(
    model: ModelFolder,
    picture: Annotated[Path, Argument(help="A PNG that this model made.")],
    out: Annotated[Path, Option(help="The .png to write; for a sheet also a .gif, .mp4 or folder.")],
    device: Device = None,
) -> None:
    """Make a picture again from the record inside it."""
    from impasto.boards import regenerate

    regenerate(impasto.load(model, device), picture, out)
    print(f"Wrote {out}.")


@app.command()
def invert(
    model: ModelFolder,
    pictures: Annotated[list[Path], Argument(help="Any pictures.")],
    out: Out = Path("inverted"),
    space: Annotated[Literal["w", "w+", "p+"], Option(case_sensitive=False, help="Where to search.")] = "p+",
    steps: Annotated[int, Option(min=1)] = 300,
    condition: Condition = None,
    fit: Annotated[Fit, Option(help="How a picture becomes square.")] = "stretch",
    vgg: Annotated[Path | None, Option(help="A local copy of VGG16's weights, for LPIPS.")] = None,
    device: Device = None,
) -> None:
    """Find each picture's latent, and write it as a PNG that can be edited like any other."""
    from impasto.boards import check_output, save_pictures
    from impasto.inversion import invert

    paths = [out / f"{picture.stem}.png" for picture in pictures]
    if len({path.resolve() for path in (*paths, *pictures)}) < 2 * len(paths):
        raise ImpastoError("Two pictures share a name, or a result would replace its picture. Use another --out.")
    for path in paths:
        check_output(path)
    loaded = impasto.load(model, device)
    latents = invert(loaded, pictures, space, steps, parse_conditions(condition or []), fit, vgg)
    save_pictures(loaded, zip(paths, latents, strict=True))
    for path, latent in zip(paths, latents, strict=True):
        print(f"Wrote {path}, LPIPS {latent.origin['lpips']:.3f}.")


@app.command("import")
def import_model(
    pickle: Annotated[Path, Argument(help="A .pkl of NVIDIA's StyleGAN2-ADA for PyTorch.")],
    out: Annotated[Path | None, Option(help="The model's folder. Default: models/NAME, after the file.")] = None,
) -> None:
    """Convert one of NVIDIA's models, without running the code inside it."""
    from impasto_training.storage.importing import import_model

    import_model(pickle, out := out or Path("models", pickle.stem))
    print(f"Wrote {out}.")


@app.command()
def export(model: ModelFolder, out: Annotated[Path, Option(help="The .onnx file to write.")]) -> None:
    """Write the generator as ONNX."""
    from impasto.onnx_export import export_onnx

    export_onnx(impasto.load(model, "cpu"), out)
    print(f"Wrote {out}.")
