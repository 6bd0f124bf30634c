"""The pictures that an edit takes from the command line, and the board that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import impasto
from impasto.cli.arguments import SeededPictures, parse_picture, parse_size
from impasto.cli.startup import import_model_code
from impasto_core.errors import ImpastoError

if TYPE_CHECKING:
    from impasto.boards import Board
    from impasto.latents import Latent
    from impasto.model import Model

MAX_PICTURES = 10_000
PICTURES_HELP = "Seeds with any conditions, as in 0-3 or '7:style=Baroque;tags=tree', or PNGs that the model made."

Pictures = Annotated[list[str], Argument(help=PICTURES_HELP)]
BoardOut = Annotated[Path, Option(help="A .png sheet, a .gif or .mp4, or a folder for single pictures.")]


@dataclass(frozen=True)
class OpenedPictures:
    """A loaded model, and a group of its latents for each picture argument."""

    model: Model
    groups: list[list[Latent]]

    @property
    def latents(self) -> list[Latent]:
        """The latents of all arguments, in order."""
        return [latent for group in self.groups for latent in group]


def open_arguments(
    model: Path,
    arguments: Sequence[str],
    conditions: dict[str, str],
    psi: float,
    device: str | None,
    direction: str | None = None,
) -> OpenedPictures:
    """Load a model and find the latents that picture arguments name.

    `conditions` and `psi` apply to seeds, and an argument's own conditions win. A PNG brings its own. If an earlier
    model made the PNGs, or the saved `direction` that is to move them, that model is loaded in place of `model`.
    """
    sources = [parse_picture(argument) for argument in arguments]
    seed_count = sum(len(source.seeds) for source in sources if isinstance(source, SeededPictures))
    if seed_count > MAX_PICTURES:
        raise ImpastoError(f"An edit takes up to {MAX_PICTURES:,} pictures. Give fewer seeds.")

    import_model_code()
    from impasto.boards import open_pictures

    loaded = _maker_of(impasto.load(model, device), sources, direction)
    groups = []
    for source in sources:
        if isinstance(source, SeededPictures):
            groups.append(loaded.latents(source.seeds, conditions | source.conditions, psi))
        else:
            groups.append(open_pictures(loaded, source))
    return OpenedPictures(loaded, groups)


def _maker_of(model: Model, sources: Sequence[SeededPictures | Path], direction: str | None) -> Model:
    """Return the model that made the first PNG among the sources, or else the direction, if the project has it."""
    from impasto.directions import Direction
    from impasto.provenance import read_record

    for source in sources:
        if isinstance(source, Path) and source.suffix.lower() != ".npz":
            return model.with_fingerprint(read_record(source).model)
    if direction:
        return model.with_fingerprint(Direction.load(model, direction).model)
    return model


def labels_of(latents: Sequence[Latent]) -> list[str]:
    """Return a short label for each latent, to head a row or column."""
    return [latent.label for latent in latents]


class Destination:
    """Where a command writes its board, and at what size."""

    def __init__(self, out: Path, size: str | None, upscaler: Path | None) -> None:
        self.out = out
        self.size = parse_size(size)
        self.upscaler = upscaler

    def check(self, inputs: Sequence[Latent], rows: int, columns: int) -> None:
        """Refuse a board of these many rows and columns that could not be written, before it is computed."""
        from impasto.boards import check_board
        from impasto.output.scaling import Scaling

        check_board(self.out, inputs, rows, rows * columns, Scaling.of(self.size, self.upscaler))

    def write(self, board: Board) -> None:
        """Save a board and say so."""
        board.save(self.out, size=self.size, upscaler=self.upscaler)
        print(f"Wrote {self.out}.")
