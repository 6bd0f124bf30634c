"""The commands that find directions in a model's latent space and move pictures along them."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from impasto.cli.arguments import parse_conditions, parse_numbers
from impasto.cli.options import Condition, Device, ModelFolder, Psi, Size, Upscaler
from impasto.cli.steering.pictures import PICTURES_HELP, BoardOut, Destination, Pictures, labels_of, open_arguments
from impasto.truncation import DEFAULT_PSI
from impasto_core.errors import ImpastoError

app = typer.Typer()


@app.command()
def shift(
    model: ModelFolder,
    pictures: Pictures,
    out: BoardOut,
    source: Annotated[str, Option("--from", help="Conditions, as in emotion=awe. Default: wildcards.")] = "",
    to: Annotated[str | None, Option(help="Conditions, as in emotion=fear.")] = None,
    direction: Annotated[str | None, Option(help="A saved direction, in place of --from and --to.")] = None,
    strengths: Annotated[str, Option(help="One column for each.")] = "-1,-0.5,0,0.5,1",
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Move any pictures along the vector between two conditions, or along a saved direction."""
    if (to is None) == (direction is None) or (source and direction):
        raise ImpastoError("Give either --to, with or without --from, or --direction.")
    strength_values = parse_numbers(strengths)
    destination = Destination(out, size, upscaler)
    opened = open_arguments(model, pictures, condition, psi, device)
    destination.check(opened.latents, rows=len(opened.latents), columns=len(strength_values))

    from impasto import edit
    from impasto.boards import Board
    from impasto.directions import Direction

    if direction:
        vector = Direction.load(opened.model, direction)
        title = direction
    else:
        vector = Direction.between(opened.model, parse_conditions([source]), parse_conditions([to or ""]))
        title = f"From {source or 'anything'} to {to}"

    cells = [[edit.shift(latent, vector, strength) for strength in strength_values] for latent in opened.latents]
    column_labels = [f"{strength:g}" for strength in strength_values]
    destination.write(Board(cells, title, rows=labels_of(opened.latents), columns=column_labels))


@app.command("direction")
def learn_direction(
    model: ModelFolder,
    name: Annotated[str, Argument(help="What to call it.")],
    source: Annotated[list[str], Option("--from", help=f"Examples without the quality; repeat it. {PICTURES_HELP}")],
    to: Annotated[list[str], Option(help="Examples with the quality; repeat it.")],
    space: Annotated[Literal["w", "z", "labels", "both"], Option(help="`both` is z and the labels.")] = "w",
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Learn a direction from two sets of examples, and save it beside the model."""
    opened = open_arguments(model, [*source, *to], condition, psi, device)
    source_count = sum(len(group) for group in opened.groups[: len(source)])
    examples_without = opened.latents[:source_count]
    examples_with = opened.latents[source_count:]

    from impasto.directions import Direction

    direction = Direction.from_examples(examples_without, examples_with, space)
    path = direction.save(opened.model, name)
    print(f"Wrote {path}.")
