"""The commands that bring a user's own pictures into a model: `invert` and `tune`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import impasto
from impasto.cli.arguments import parse_conditions
from impasto.cli.options import Condition, Device, ModelFolder, OutFolder
from impasto_core.errors import ImpastoError
from impasto_dataset.settings import Fit

OwnPictures = Annotated[list[Path], Argument(help="Any pictures.")]
SearchSpace = Annotated[Literal["w", "w+", "p+"], Option(case_sensitive=False, help="Where inversion searches.")]
FitOption = Annotated[Fit, Option(help="How a picture becomes square.")]
Vgg = Annotated[Path | None, Option(help="A local copy of VGG16's weights, for LPIPS.")]

app = typer.Typer()


@app.command()
def invert(
    model: ModelFolder,
    pictures: OwnPictures,
    out: OutFolder = Path("inverted"),
    space: SearchSpace = "p+",
    steps: Annotated[int, Option(min=1, help="Steps of gradient descent.")] = 300,
    condition: Condition = None,
    fit: FitOption = "stretch",
    vgg: Vgg = None,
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


@app.command()
def tune(
    model: ModelFolder,
    pictures: OwnPictures,
    out: Annotated[Path, Option(help="The new model's folder, which must not exist yet.")],
    steps: Annotated[int, Option(min=1, max=100_000, help="Steps of tuning.")] = 350,
    inversion_steps: Annotated[int, Option(min=1, help="Steps of the inversion that comes first.")] = 300,
    space: SearchSpace = "p+",
    condition: Condition = None,
    fit: FitOption = "stretch",
    vgg: Vgg = None,
    device: Device = None,
) -> None:
    """Make a copy of the model that draws your own pictures faithfully, so that you can edit them."""
    conditions = parse_conditions(condition)

    from impasto.inversion import invert
    from impasto.tuning import check_new_folder, tune

    check_new_folder(out)
    loaded = impasto.load(model, device)
    pivots = invert(loaded, pictures, space, inversion_steps, conditions, fit, vgg)
    tuned = tune(loaded, pictures, out, steps, pivots, fit, vgg)
    print(f"Wrote the model {out}. Edit these pictures with it:")
    for path, latent in zip(tuned.paths, tuned.latents, strict=True):
        print(f"  {path}, LPIPS {latent.origin['lpips']:.3f} ({latent.origin['lpips_before']:.3f} before tuning)")
