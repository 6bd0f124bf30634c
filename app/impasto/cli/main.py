"""The entry point of the `impasto` command, which gathers the subcommands and reports errors."""

import errno
import logging
import sys

import typer

from impasto.cli import machine, models
from impasto.cli.pipeline import compare, crawl, dataset, evaluate, project, reports, train
from impasto.cli.steering import directions, edits, generate, invert, studio, video
from impasto_core.errors import ImpastoError

MISTAKE_EXIT_STATUS = 2
FULL_DISK_ADVICE = "Free some space (`impasto prune` deletes caches); the same command then goes on."

app = typer.Typer(
    help="Train, steer and measure generators of pictures. Flags override params.yaml.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Importing Rich would double the time that help takes.
)

# Help lists the commands in this order.
PIPELINE_MODULES = (project, crawl, dataset, train, evaluate, compare, reports)
STEERING_MODULES = (generate, edits, directions, invert, video, studio)
for module in (*PIPELINE_MODULES, *STEERING_MODULES, models, machine):
    app.add_typer(module.app)


def main() -> None:
    """Run the command in `sys.argv`. A user's mistake gets its message and exit status 2, with no traceback."""
    _show_log_messages()
    try:
        app()
    except (ImpastoError, OSError) as error:
        message = f"Error: {error}"
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            message += f". {FULL_DISK_ADVICE}"
        print(message, file=sys.stderr)
        sys.exit(MISTAKE_EXIT_STATUS)


def _show_log_messages() -> None:
    """Send Impasto's log to standard error, once, whatever handlers other libraries add to the root logger."""
    log = logging.getLogger("impasto")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)
