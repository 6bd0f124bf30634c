"""Running the steps of a run: the first process also reports and saves, and the others only compute."""

import logging
import math
import sys
import time

from tqdm import tqdm

from impasto_core.signals import stop_request
from impasto_training.engine.loop import Loop
from impasto_training.recipes.base import Gan
from impasto_training.storage.runs import Run
from impasto_training.watch.monitor import Monitor

log = logging.getLogger("impasto")

CHECKPOINT_SECONDS = 60
CHECKPOINT_SHARE = 0.01
CURVE_ROWS = 200
GRIDS = 10


def follow(loop: Loop, steps: range) -> None:
    """Run the steps as one of the processes after the first."""
    with stop_request() as stop:
        for step in steps:
            loop.step(step)
            if loop.world.any(stop.is_set()):
                return


def lead(recipe: Gan, loop: Loop, run: Run, monitor: Monitor, steps: range) -> None:
    """Run the steps as the first process. The checkpoints that come with a sample grid are kept."""
    checkpoint_due = time.monotonic() + CHECKPOINT_SECONDS
    row_steps = max(16, steps.stop // CURVE_ROWS)
    grid_steps = max(16, math.ceil(steps.stop / GRIDS))
    progress = tqdm(
        desc="Training",
        initial=steps.start * recipe.images_per_step,
        total=steps.stop * recipe.images_per_step,
        unit="img",
        unit_scale=True,
        smoothing=0.05,
        mininterval=0.5 if sys.stderr.isatty() else 15,
        maxinterval=60,
    )
    # A stop waits for the step to end, because a state saved within one would be torn.
    with progress, stop_request() as stop:
        for step in steps:
            monitor.record(loop.step(step))
            done = step + 1
            seen = done * recipe.images_per_step
            finished = done == steps.stop
            stopping = loop.world.any(stop.is_set())
            keep = finished or done % grid_steps == 0
            if finished or done % row_steps == 0:
                recipe.check()
                row = monitor.add_row(seen)
                progress.set_postfix({name: f"{row[name]:.3f}" for name in row.keys() & {"ada_p"}}, refresh=False)
            if keep or stopping or time.monotonic() > checkpoint_due:
                monitor.check()
                recipe.check()
                if keep:
                    monitor.add_grid(recipe.average, seen)
                began = time.monotonic()
                run.save(done, recipe, {"curves": monitor.rows}, keep)
                # A large model on a fast device saves less often, so that saving stays a small share of the time.
                pause = (time.monotonic() - began) / CHECKPOINT_SHARE
                checkpoint_due = time.monotonic() + min(max(CHECKPOINT_SECONDS, pause), 10 * CHECKPOINT_SECONDS)
            progress.update(recipe.images_per_step)
            if stopping and not finished:
                progress.close()
                log.warning(f"Stopped at {seen / 1000:g} kimg. The same command resumes.")
                raise KeyboardInterrupt
