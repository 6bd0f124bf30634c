"""The commands that find directions in a model's latent space and move pictures along them."""

import re
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer
from typer import Argument, Option

import impasto
from impasto.cli.arguments import parse_conditions, parse_numbers
from impasto.cli.options import Aspect, Condition, Device, ModelFolder, Psi, Size, Upscaler
from impasto.cli.steering.pictures import (
    PICTURES_HELP,
    BoardOut,
    Destination,
    OpenedPictures,
    Pictures,
    labels_of,
    open_arguments,
)
from impasto.truncation import DEFAULT_PSI
from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    from impasto.directions import Direction
    from impasto.model import Model

DEFAULT_STRENGTHS = "-1,-0.5,0,0.5,1"

Strengths = Annotated[str, Option(help="How far to move, with one column for each.")]
DirectionSpace = Literal["w", "z", "labels", "both"]

app = typer.Typer()


@app.command()
def shift(
    model: ModelFolder,
    pictures: Pictures,
    out: BoardOut,
    source: Annotated[str, Option("--from", help="Conditions, as in emotion=awe. Default: wildcards.")] = "",
    to: Annotated[str | None, Option(help="Conditions, as in emotion=fear.")] = None,
    direction: Annotated[str | None, Option(help="A saved direction, in place of --from and --to.")] = None,
    strengths: Strengths = DEFAULT_STRENGTHS,
    condition: Condition = None,
    aspect: Aspect = None,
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
    opened = open_arguments(model, pictures, parse_conditions(condition, aspect), psi, device, direction)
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


@app.command()
def sliders(
    model: ModelFolder,
    out: BoardOut,
    seed: Annotated[int, Option(help="The picture that shows what each slider does.")] = 0,
    count: Annotated[int, Option(min=1, max=512, help="Sliders for each group of layers.")] = 4,
    strengths: Strengths = DEFAULT_STRENGTHS,
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Show the directions in which the model's pictures vary most, for coarse, middle and fine layers."""
    strength_values = parse_numbers(strengths)
    conditions = parse_conditions(condition, aspect)
    destination = Destination(out, size, upscaler)

    from impasto import edit
    from impasto.boards import Board
    from impasto.sliders import layer_groups, principal_directions

    loaded = impasto.load(model, device)
    (latent,) = loaded.latents(seed, conditions, psi)
    groups = layer_groups(loaded)
    destination.check([latent], rows=len(groups) * count, columns=len(strength_values))

    cells = []
    names = []
    for group in groups:
        for number, direction in enumerate(principal_directions(loaded, conditions, group, count), start=1):
            cells.append([edit.shift(latent, direction, strength) for strength in strength_values])
            names.append(f"{group}-{number}")
    column_labels = [f"{strength:g}" for strength in strength_values]
    destination.write(Board(cells, f"Sliders on {latent.label}", rows=names, columns=column_labels))
    print(f"Keep one with `impasto direction MODEL NAME --slider {names[0]}` and the same conditions.")


@app.command("direction")
def save_direction(
    model: ModelFolder,
    name: Annotated[str, Argument(help="What to call it.")],
    source: Annotated[
        list[str] | None, Option("--from", help=f"Examples without the quality; repeat it. {PICTURES_HELP}")
    ] = None,
    to: Annotated[list[str] | None, Option(help="Examples with the quality; repeat it.")] = None,
    slider: Annotated[
        str | None, Option(help="A row of `impasto sliders`, as in coarse-2, in place of examples.")
    ] = None,
    space: Annotated[
        DirectionSpace, Option(help="What a direction from examples moves. `both` is z and the labels.")
    ] = "w",
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Save a direction beside the model: one learnt from two sets of examples, or one of the sliders."""
    if source and to and not slider:
        opened = open_arguments(model, [*source, *to], parse_conditions(condition, aspect), psi, device)
        loaded = opened.model
        direction = _from_examples(opened, len(source), space)
    elif slider and not source and not to:
        loaded = impasto.load(model, device)
        direction = _from_slider(loaded, slider, parse_conditions(condition, aspect))
    else:
        raise ImpastoError("Give either examples, with both --from and --to, or a --slider.")
    print(f"Wrote {direction.save(loaded, name)}.")


def _from_examples(opened: OpenedPictures, source_arguments: int, space: DirectionSpace) -> "Direction":
    """Return the direction from the pictures of the first `source_arguments` arguments to those of the rest."""
    from impasto.directions import Direction

    source_count = sum(len(group) for group in opened.groups[:source_arguments])
    return Direction.from_examples(opened.latents[:source_count], opened.latents[source_count:], space)


def _from_slider(model: "Model", slider: str, conditions: dict[str, str]) -> "Direction":
    """Return the direction of a slider that is named by its group of layers and its number, as in `coarse-2`."""
    from impasto.sliders import LayerGroup, principal_directions

    match = re.fullmatch(r"\s*(?P<group>[a-z]+)[ _-]?(?P<number>\d{1,9})\s*", slider.lower())
    if not match:
        raise ImpastoError(f"'{slider}' names no slider. Give a row of `impasto sliders`, as in coarse-2.")
    return principal_directions(model, conditions, cast(LayerGroup, match["group"]), int(match["number"]))[-1]
