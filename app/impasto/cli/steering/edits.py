"""The commands that lay pictures out, blend them and vary them."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from impasto.cli.arguments import parse_conditions, parse_numbers, parse_seeds
from impasto.cli.options import Aspect, Condition, Cutoff, Device, ModelFolder, Psi, Size, Upscaler
from impasto.cli.steering.pictures import PICTURES_HELP, BoardOut, Destination, Pictures, labels_of, open_arguments
from impasto.truncation import DEFAULT_PSI, Centre

Steps = Annotated[int, Option(min=2, max=10_000, help="Pictures from one end to the other.")]

app = typer.Typer()


@app.command()
def grid(
    model: ModelFolder,
    pictures: Pictures,
    out: BoardOut,
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Lay pictures out, a row for each argument."""
    destination = Destination(out, size, upscaler)
    opened = open_arguments(model, pictures, parse_conditions(condition, aspect), psi, device)

    from impasto.boards import Board

    row_labels = []
    for argument in pictures:
        _, _, conditions = argument.partition(":")
        row_labels.append(conditions or argument)
    destination.write(Board(opened.groups, title=", ".join(condition or []), rows=row_labels))


@app.command()
def truncate(
    model: ModelFolder,
    pictures: Pictures,
    out: BoardOut,
    psis: Annotated[str, Option(help="One column for each.")] = "1,0.75,0.5,0.25,0",
    cutoff: Cutoff = None,
    condition: Condition = None,
    aspect: Aspect = None,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Compare conditional and global truncation."""
    psi_values = parse_numbers(psis)
    centres: list[Centre] = ["conditional", "global"]
    destination = Destination(out, size, upscaler)
    latents = open_arguments(model, pictures, parse_conditions(condition, aspect), psi=1, device=device).latents
    destination.check(latents, rows=len(centres) * len(latents), columns=len(psi_values))

    from impasto import edit
    from impasto.boards import Board

    cells = []
    for latent in latents:
        for centre in centres:
            cells.append([edit.truncate(latent, psi, centre, cutoff) for psi in psi_values])
    board = Board(
        cells,
        title=f"Truncation of {latents[0].label}",
        rows=centres * len(latents),
        columns=[f"psi {psi:g}" for psi in psi_values],
    )
    destination.write(board)


@app.command()
def interpolate(
    model: ModelFolder,
    pictures: Pictures,
    out: BoardOut,
    steps: Steps = 8,
    space: Annotated[Literal["z", "w"], Option(case_sensitive=False, help="Where the path runs.")] = "z",
    corners: Annotated[bool, Option("--corners", help="Make a square grid between four pictures.")] = False,
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Move from each picture to the next: between seeds, conditions or both."""
    destination = Destination(out, size, upscaler)
    stops = open_arguments(model, pictures, parse_conditions(condition, aspect), psi, device).latents
    if corners:
        destination.check(stops, rows=steps, columns=steps)
    else:
        destination.check(stops, rows=1, columns=(len(stops) - 1) * (steps - 1) + 1)

    from impasto import edit
    from impasto.boards import Board

    cells = edit.four_point(stops, steps, space) if corners else [edit.interpolate(stops, steps, space)]
    destination.write(Board(cells, title=f"Between {' | '.join(labels_of(stops))}"))


@app.command()
def mix(
    model: ModelFolder,
    rows: Annotated[str, Argument(help=PICTURES_HELP)],
    columns: Annotated[str, Argument(help="The pictures that lend their layers.")],
    out: BoardOut,
    layers: Annotated[str | None, Option(help="As in 0-3. Default: the later half, which holds colours.")] = None,
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Style mixing: each row's picture with some layers of each column's."""
    destination = Destination(out, size, upscaler)
    bases, lenders = open_arguments(model, [rows, columns], parse_conditions(condition, aspect), psi, device).groups
    destination.check([*bases, *lenders], rows=1 + len(bases), columns=1 + len(lenders))

    from impasto import edit
    from impasto.boards import Board

    layer_count = len(bases[0].w)
    later_half = list(range(layer_count // 2, layer_count))
    lent_layers = parse_seeds(layers) if layers else later_half

    # The top row shows the lenders, and the first column shows the bases.
    cells = [[bases[0], *lenders]]
    for base in bases:
        mixtures = [edit.mix(base, lender, lent_layers) for lender in lenders]
        cells.append([base, *mixtures])
    board = Board(
        cells,
        title=f"Layers {', '.join(map(str, lent_layers))} from the top row",
        rows=["", *labels_of(bases)],
        columns=["unmixed", *labels_of(lenders)],
    )
    destination.write(board)


@app.command()
def vicinity(
    model: ModelFolder,
    pictures: Pictures,
    out: BoardOut,
    count: Annotated[int, Option(min=1, max=1000, help="Variations of each picture.")] = 8,
    amount: Annotated[float, Option(help="0 is the picture itself, 1 a fresh one.")] = 1 / 3,
    across: Annotated[str | None, Option(help="A field to vary too.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Another seed gives other variations.")] = 0,
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Sample variations of each picture."""
    destination = Destination(out, size, upscaler)
    latents = open_arguments(model, pictures, parse_conditions(condition, aspect), psi, device).latents
    destination.check(latents, rows=len(latents), columns=1 + count)

    from impasto import edit
    from impasto.boards import Board

    cells = [[latent, *edit.vicinity(latent, count, amount, seed, across)] for latent in latents]
    destination.write(Board(cells, title=f"Variations by {amount:.2g}", rows=labels_of(latents), columns=["original"]))


@app.command()
def transfer(
    model: ModelFolder,
    pictures: Pictures,
    to: Annotated[str, Option(help="The conditions to move to, as in 'style=Cubism;genre=portrait'.")],
    out: BoardOut,
    steps: Steps = 5,
    condition: Condition = None,
    aspect: Aspect = None,
    psi: Psi = DEFAULT_PSI,
    size: Size = None,
    upscaler: Upscaler = None,
    device: Device = None,
) -> None:
    """Class transfer: keep each picture's z, and move some of its conditions."""
    target = parse_conditions([to])
    destination = Destination(out, size, upscaler)
    latents = open_arguments(model, pictures, parse_conditions(condition, aspect), psi, device).latents
    destination.check(latents, rows=len(latents), columns=steps)

    from impasto import edit
    from impasto.boards import Board

    amounts = [step / (steps - 1) for step in range(steps)]
    cells = [[edit.transfer(latent, target, amount) for amount in amounts] for latent in latents]
    column_labels = [f"{amount:.0%}" for amount in amounts]
    destination.write(Board(cells, title=f"To {to}", rows=labels_of(latents), columns=column_labels))
