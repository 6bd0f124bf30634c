"""The `impasto invert` command, which brings a user's own pictures into a model."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import impasto
from impasto.cli.arguments import parse_conditions
from impasto.cli.options import Condition, Device, ModelFolder, OutFolder
from impasto_core.errors import ImpastoError
from impasto_dataset.settings import Fit

app = typer.Typer()


@app.command()
def invert(
    model: ModelFolder,
    pictures: Annotated[list[Path], Argument(help="Any pictures.")],
    out: OutFolder = Path("inverted"),
    space: Annotated[Literal["w", "w+", "p+"], Option(case_sensitive=False, help="Where to search.")] = "p+",
    steps: Annotated[int, Option(min=1, help="Steps of gradient descent.")] = 300,
    condition: Condition = None,
    fit: Annotated[Fit, Option(help="How a picture becomes square.")] = "stretch",
    vgg: Annotated[Path | None, Option(help="A local copy of VGG16's weights, for LPIPS.")] = None,
    device: Device = None,
) -> None:
    """Find each picture's latent, and write it as a PNG that can be edited like any other."""
    conditions = parse_conditions(condition)
    paths = [out / f"{picture.stem}.png" for picture in pictures]
    distinct_files = {path.resolve() for path in (*paths, *pictures)}
    if len(distinct_files) < len(paths) + len(pictures):
        raise ImpastoError("Two pictures share a name, or a result would replace its picture. Use another --out.")

    from impasto.boards import save_pictures
    from impasto.inversion import invert
    from impasto.output.files import check_output

    for path in paths:
        check_output(path)
    loaded = impasto.load(model, device)
    latents = invert(loaded, pictures, space, steps, conditions, fit, vgg)
    save_pictures(loaded, zip(paths, latents, strict=True))
    for path, latent in zip(paths, latents, strict=True):
        print(f"Wrote {path}, LPIPS {latent.origin['lpips']:.3f}.")
