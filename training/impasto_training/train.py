"""The train stage: run a recipe on a dataset, resuming where it stopped, and store the model."""

import logging
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from tqdm import tqdm

import impasto_dataset
from impasto_dataset.dataset import Dataset
from impasto_dataset.files import content_digest, digest
from impasto_dataset.state import exclusive
from impasto_training.batches import Batches
from impasto_training.checkpoints import checkpoint_steps, load_checkpoint, save_checkpoint
from impasto_training.hardware import choose_dtype, keep_freed_memory
from impasto_training.loop import run_step
from impasto_training.monitor import Monitor
from impasto_training.ops import kernels_usable
from impasto_training.recipe import Recipe, StyleGanAda
from impasto_training.settings import TrainSettings
from impasto_training.store import MODEL, save_model

log = logging.getLogger("impasto")

CHECKPOINT_SECONDS = 60
CURVE_ROWS, GRIDS = 200, 10


def train(
    settings: TrainSettings,
    dataset: Dataset,
    out: Path,
    reports: Path,
    device: torch.device,
    match_code: bool = False,
) -> None:
    """Train up to `settings.kimg`. With `match_code`, only resume a run that this very source code began."""
    MODEL.check_writable(out)
    schema = dataset.schema if settings.conditions is None else dataset.schema.select(settings.conditions)
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    dtype = choose_dtype(settings.precision, device)
    log.info(
        f"Training on {len(dataset):,} pictures at {dataset.resolution} px, conditioned on "
        f"{', '.join(schema.names) or 'nothing'} ({device}, {str(dtype).removeprefix('torch.')}, "
        f"{'kernels' if kernels_usable(device) else 'plain PyTorch'})."
    )
    recipe = StyleGanAda(settings, schema, dataset.resolution, device, dtype).recipe()
    batches = Batches(dataset, schema, settings, device)
    steps = math.ceil(round(settings.kimg * 1000) / settings.batch)
    with exclusive("checkpoints", _run_key(settings, dataset, out, match_code)) as state:
        saved = checkpoint_steps(state)
        start = max((step for step in saved if step <= steps), default=0)
        notes = load_checkpoint(saved[start], recipe) if start else {}
        if start:
            log.info(f"Resuming at {start * settings.batch / 1000:g} kimg from {saved[start]}.")
        monitor = Monitor(state, reports, batches, notes.get("curves", []))
        monitor.publish(start * settings.batch)
        _run(recipe, batches, monitor, range(start, steps), None if notes.get("finished") else saved.get(start))
    save_model(out, recipe.product, settings, dataset, steps * settings.batch)


def _run_key(settings: TrainSettings, dataset: Dataset, out: Path, match_code: bool) -> str:
    """All that decides a run but its length and number format, so that it can be extended or moved.

    Settings count where they differ from their defaults, so that a newly added one orphans no run.
    """
    chosen = settings.model_dump(exclude={"kimg", "precision"}, exclude_defaults=True)
    sources = (Path(__file__).parent, Path(impasto_dataset.__file__).parent) if match_code else ()
    return f"{out.absolute().name}-{digest(dataset.fingerprint, chosen, [*map(content_digest, sources)])}"


def _run(recipe: Recipe, batches: Batches, monitor: Monitor, steps: range, previous: Path | None) -> None:
    """Each checkpoint replaces `previous`; the last of a finished run is never replaced."""
    batch, saved_at = batches.settings.batch, time.monotonic()
    row_steps, grid_steps = max(16, steps.stop // CURVE_ROWS), max(16, math.ceil(steps.stop / GRIDS))
    progress = tqdm(
        initial=steps.start * batch, total=steps.stop * batch, unit="img", unit_scale=True, smoothing=0.05,
        mininterval=0.5 if sys.stderr.isatty() else 15, maxinterval=60, desc="Training",
    )  # fmt: skip
    with progress, _stop_request() as stop:
        for step in steps:
            monitor.record(run_step(recipe, batches.at(step), step))
            done, finished, stopping = step + 1, step + 1 == steps.stop, stop.is_set()
            saving = finished or stopping or time.monotonic() - saved_at > CHECKPOINT_SECONDS
            if saving or done % row_steps == 0:
                progress.set_postfix(ada_p=f"{monitor.add_row(done * batch).get('ada_p', 0):.3f}", refresh=False)
            if saving:
                notes = {"curves": monitor.rows, "finished": finished}
                newest = save_checkpoint(monitor.state, done, recipe, notes)
                if previous:
                    previous.unlink()
                previous, saved_at = newest, time.monotonic()
            if finished or done % grid_steps == 0:
                monitor.add_grid(recipe.product, done * batch)
            progress.update(batch)
            if stopping and not finished:
                progress.close()
                log.warning(f"Stopped at {done * batch / 1000:g} kimg. The same command resumes.")
                raise KeyboardInterrupt


@contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM wait for the step to end, because a state saved within one would be torn."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
