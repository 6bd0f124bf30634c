"""Commands that edit pictures. A picture is seeds with any conditions, or a PNG that the model made."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import impasto
from impasto.cli.arguments import parse_conditions, parse_numbers, parse_picture, parse_seeds
from impasto.cli.options import Condition, Device, ModelFolder, Psi
from impasto.truncation import DEFAULT_PSI
from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    from impasto.latents import Latent

app = typer.Typer()
PICTURES = "Seeds with any conditions, as in 0-3 or '7:style=Baroque;tags=tree', or PNGs that the model made."
Pictures = Annotated[list[str], Argument(help=PICTURES)]
Out = Annotated[Path, Option(help="A .png sheet, a .gif or .mp4, or a folder for single pictures.")]
Steps = Annotated[int, Option(min=2, max=10_000, help="Pictures from one end to the other.")]
MAX_PICTURES = 10_000


def _open(
    model: Path, pictures: list[str], condition: list[str] | None, psi: float, device: str | None
) -> list[list[Latent]]:
    """The latents of each argument. `condition` and `psi` apply to seeds; a PNG brings its own."""
    parsed, shared = list(map(parse_picture, pictures)), parse_conditions(condition or [])
    if sum(len(each[0]) for each in parsed if not isinstance(each, Path)) > MAX_PICTURES:
        raise ImpastoError(f"An edit takes up to {MAX_PICTURES:,} pictures. Give fewer seeds.")
    from impasto.boards import open_pictures

    loaded = impasto.load(model, device)
    return [
        open_pictures(loaded, each) if isinstance(each, Path) else loaded.latents(each[0], shared | each[1], psi)
        for each in parsed
    ]


def _flat(groups: list[list[Latent]]) -> list[Latent]:
    return [latent for group in groups for latent in group]


def _save(out: Path, cells: list[list[Latent]], title: str, rows: list[str], columns: list[str]) -> None:
    from impasto.boards import Board

    Board(cells, title, rows, columns).save(out)
    print(f"Wrote {out}.")


def _labels(latents: list[Latent]) -> list[str]:
    return [latent.label for latent in latents]


@app.command()
def grid(
    model: ModelFolder,
    pictures: Pictures,
    out: Out,
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Lay pictures out, a row for each argument."""
    rows = _open(model, pictures, condition, psi, device)
    labels = [text.partition(":")[2] or text for text in pictures]
    _save(out, rows, ", ".join(condition or []), labels, [])


@app.command()
def truncate(
    model: ModelFolder,
    pictures: Pictures,
    out: Out,
    psis: Annotated[str, Option(help="One column for each.")] = "1,0.75,0.5,0.25,0",
    cutoff: Annotated[int | None, Option(help="Truncate only this many of the first layers.")] = None,
    condition: Condition = None,
    device: Device = None,
) -> None:
    """Compare conditional and global truncation."""
    values, latents = parse_numbers(psis), _flat(_open(model, pictures, condition, 1, device))
    from impasto import edit

    centres: list[Literal["conditional", "global"]] = ["conditional", "global"]
    cells = [[edit.truncate(latent, psi, centre, cutoff) for psi in values] for latent in latents for centre in centres]
    _save(
        out, cells, f"Truncation of {latents[0].label}", [*centres] * len(latents), [f"psi {psi:g}" for psi in values]
    )


@app.command()
def interpolate(
    model: ModelFolder,
    pictures: Pictures,
    out: Out,
    steps: Steps = 8,
    space: Annotated[Literal["z", "w"], Option(case_sensitive=False, help="Where the path runs.")] = "z",
    corners: Annotated[bool, Option("--corners", help="Make a square grid between four pictures.")] = False,
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Move from each picture to the next: between seeds, conditions or both."""
    stops = _flat(_open(model, pictures, condition, psi, device))
    from impasto import edit

    cells = edit.four_point(stops, steps, space) if corners else [edit.interpolate(stops, steps, space)]
    _save(out, cells, f"Between {' | '.join(_labels(stops))}", [], [])


@app.command()
def mix(
    model: ModelFolder,
    rows: Annotated[str, Argument(help=PICTURES)],
    columns: Annotated[str, Argument(help="The pictures that lend their layers.")],
    out: Out,
    layers: Annotated[str | None, Option(help="As in 0-3. Default: the later half, which holds colours.")] = None,
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Style mixing: each row's picture with some layers of each column's."""
    bases, lenders = _open(model, [rows, columns], condition, psi, device)
    from impasto import edit

    count = len(bases[0].w)
    chosen = parse_seeds(layers) if layers else list(range(count // 2, count))
    cells = [[base, *(edit.mix(base, lender, chosen) for lender in lenders)] for base in bases]
    title = f"Layers {', '.join(map(str, chosen))} from the top row"
    _save(out, [[bases[0], *lenders], *cells], title, ["", *_labels(bases)], ["unmixed", *_labels(lenders)])


@app.command()
def vicinity(
    model: ModelFolder,
    pictures: Pictures,
    out: Out,
    count: Annotated[int, Option(min=1, max=1000, help="Variations of each picture.")] = 8,
    amount: Annotated[float, Option(help="0 is the picture itself, 1 a fresh one.")] = 1 / 3,
    across: Annotated[str | None, Option(help="A field to vary too.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Another seed gives other variations.")] = 0,
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Sample variations of each picture."""
    latents = _flat(_open(model, pictures, condition, psi, device))
    from impasto import edit

    cells = [[latent, *edit.vicinity(latent, count, amount, seed, across)] for latent in latents]
    _save(out, cells, f"Variations by {amount:.2g}", _labels(latents), ["original"])


@app.command()
def transfer(
    model: ModelFolder,
    pictures: Pictures,
    to: Annotated[str, Option(help="The conditions to move to, as in 'style=Cubism;genre=portrait'.")],
    out: Out,
    steps: Steps = 5,
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Class transfer: keep each picture's z, and move some of its conditions."""
    target, latents = parse_conditions([to]), _flat(_open(model, pictures, condition, psi, device))
    from impasto import edit

    amounts = [step / (steps - 1) for step in range(steps)]
    cells = [[edit.transfer(latent, target, amount) for amount in amounts] for latent in latents]
    _save(out, cells, f"To {to}", _labels(latents), [f"{amount:.0%}" for amount in amounts])


@app.command()
def shift(
    model: ModelFolder,
    pictures: Pictures,
    out: Out,
    source: Annotated[str, Option("--from", help="Conditions, as in emotion=awe. Default: wildcards.")] = "",
    to: Annotated[str | None, Option(help="Conditions, as in emotion=fear.")] = None,
    direction: Annotated[str | None, Option(help="A saved direction, in place of --from and --to.")] = None,
    strengths: Annotated[str, Option(help="One column for each.")] = "-1,-0.5,0,0.5,1",
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Move any pictures along the vector between two conditions, or along a saved direction."""
    if (to is None) == (direction is None) or (source and direction):
        raise ImpastoError("Give either --to, with or without --from, or --direction.")
    values, latents = parse_numbers(strengths), _flat(_open(model, pictures, condition, psi, device))
    from impasto import edit
    from impasto.directions import Direction

    if direction:
        way = Direction.load(latents[0].model, direction)
    else:
        way = Direction.between(latents[0].model, parse_conditions([source]), parse_conditions([to or ""]))
    cells = [[edit.shift(latent, way, strength) for strength in values] for latent in latents]
    _save(out, cells, direction or f"From {source or 'anything'} to {to}", _labels(latents), [f"{v:g}" for v in values])


@app.command("direction")
def make_direction(
    model: ModelFolder,
    name: Annotated[str, Argument(help="What to call it.")],
    source: Annotated[list[str], Option("--from", help=f"Examples without the quality; repeat it. {PICTURES}")],
    to: Annotated[list[str], Option(help="Examples with the quality; repeat it.")],
    space: Annotated[Literal["w", "z", "labels", "both"], Option(help="`both` is z and the labels.")] = "w",
    condition: Condition = None,
    psi: Psi = DEFAULT_PSI,
    device: Device = None,
) -> None:
    """Learn a direction from two sets of examples, and save it beside the model."""
    groups = _open(model, [*source, *to], condition, psi, device)
    from impasto.directions import Direction

    learnt = Direction.from_examples(_flat(groups[: len(source)]), _flat(groups[len(source) :]), space)
    print(f"Wrote {learnt.save(groups[0][0].model, name)}.")
