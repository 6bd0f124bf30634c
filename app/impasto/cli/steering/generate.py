"""The commands that draw pictures: `generate` from seeds, and `regenerate` from a picture's record."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import impasto
from impasto.cli.arguments import parse_conditions, parse_seeds, parse_size
from impasto.cli.options import Aspect, Condition, Cutoff, Device, ModelFolder, OutFolder, Psi, Size, Upscaler
from impasto.cli.startup import import_model_code
from impasto.truncation import DEFAULT_PSI, Centre, Truncation

app = typer.Typer()


@app.command()
def generate(
    model: ModelFolder,
    out: OutFolder,
    seeds: Annotated[str, Option(help="Numbers and ranges, as in 0-7 or 1,5,9.")] = "0-7",
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    centre: Annotated[
        Centre, Option(help="Truncate towards the condition's centre of mass, or the global one.")
    ] = "conditional",
    cutoff: Cutoff = None,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Write seed0000.png and so on."""
    seed_numbers = parse_seeds(seeds)
    conditions = parse_conditions(condition, aspect)
    truncation = Truncation.of(psi, centre, cutoff)
    output_size = parse_size(size)
    paths = [out / f"seed{seed:04d}.png" for seed in seed_numbers]

    import_model_code()
    from impasto.boards import save_pictures
    from impasto.output.files import check_output

    for path in paths:
        check_output(path)
    loaded = impasto.load(model, device)
    latents = loaded.stream(seed_numbers, conditions, truncation)
    save_pictures(loaded, zip(paths, latents, strict=True), output_size, upscaler)

    message = f"Wrote {len(seed_numbers)} pictures to {out}."
    if loaded.card.synthetic:
        message += " The model learnt from synthetic data."
    print(message)


@app.command()
def regenerate(
    model: ModelFolder,
    picture: Annotated[Path, Argument(help="A PNG that this model made.")],
    out: Annotated[Path, Option(help="The .png to write; for a sheet also a .gif, .mp4 or folder.")],
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Make a picture again from the record inside it, at its own size or a new one."""
    output_size = parse_size(size)

    import_model_code()
    from impasto.boards import regenerate

    regenerate(impasto.load(model, device), picture, out, output_size, upscaler)
    print(f"Wrote {out}.")
