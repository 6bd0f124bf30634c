"""The `impasto` command."""

import errno
import logging
import sys

import typer

from impasto.cli import edits, machine, measures, models, stages
from impasto_core.errors import ImpastoError

app = typer.Typer(
    help="Train, steer and measure generators of pictures. Flags override params.yaml.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Importing Rich would double the time that help takes.
)
for commands in (stages, measures, models, edits, machine):
    app.add_typer(commands.app)


def main() -> None:
    """A user's mistake gets its message and exit status 2, with no traceback."""
    log = logging.getLogger("impasto")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        app()
    except (ImpastoError, OSError) as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = ". Free some space (`impasto prune` deletes caches); the same command then goes on." * is_full
        print(f"Error: {error}{advice}", file=sys.stderr)
        sys.exit(2)
