"""The train stage: run a recipe on a dataset, resuming where it stopped, and store the model."""

import logging
import math
import sys
import time
from pathlib import Path

import torch
from tqdm import tqdm

import impasto_dataset
from impasto_dataset.dataset import Dataset
from impasto_dataset.errors import ImpastoError
from impasto_dataset.files import content_digest, digest
from impasto_dataset.schema import Schema
from impasto_dataset.signals import stop_request
from impasto_training.batches import Batches
from impasto_training.checkpoints import checkpoint_steps, load_checkpoint, run_folder, save_checkpoint
from impasto_training.errors import Diverged
from impasto_training.hardware import choose_dtype, keep_freed_memory
from impasto_training.loop import run_step
from impasto_training.monitor import Monitor
from impasto_training.ops import kernels_usable
from impasto_training.recipe import Recipe, StyleGanAda
from impasto_training.settings import TrainSettings
from impasto_training.store import MODEL, StoredModel, load_model, save_model

log = logging.getLogger("impasto")

CHECKPOINT_SECONDS = 60
CURVE_ROWS, GRIDS = 200, 10


def train(
    settings: TrainSettings, dataset: Dataset, out: Path, reports: Path, device: torch.device, match_code: bool = False
) -> None:
    """Train up to `settings.kimg`. With `match_code`, only resume a run that this very source code began."""
    schema, dtype = _conditions(settings, dataset), choose_dtype(settings.precision, device)
    sources = (Path(__file__).parent, Path(impasto_dataset.__file__).parent)
    code = digest(*map(content_digest, sources)) if match_code else None
    source = load_model(Path(settings.start_from), device) if settings.start_from else None
    settings = _fine_tuning(settings, source, dataset, out) if source else settings
    steps = math.ceil(round(settings.kimg * 1000) / settings.batch)
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    with MODEL.claim(out), run_folder(out.resolve().name, settings, dataset, code) as state:
        log.info(
            f"Training on {len(dataset):,} pictures at {dataset.resolution} px, conditioned on "
            f"{', '.join(schema.names) or 'nothing'} ({device}, {str(dtype).removeprefix('torch.')}, "
            f"{'kernels' if kernels_usable(device) else 'plain PyTorch'})."
        )
        gan = StyleGanAda(settings, schema, dataset.resolution, device, dtype)
        if source:
            gan.start_from(source)
        recipe = gan.recipe()
        batches, saved = Batches(dataset, schema, settings, device), checkpoint_steps(state)
        start = max((step for step in saved if step <= steps), default=0)
        notes = load_checkpoint(saved[start], recipe) if start else {}
        if start:
            log.info(f"Resuming at {start * settings.batch / 1000:g} kimg from {saved[start]}.")
        monitor = Monitor(state, reports, batches, notes.get("curves", []))
        monitor.publish(start * settings.batch)
        try:
            _run(recipe, batches, monitor, range(start, steps), None if notes.get("keep") else saved.get(start))
        except Diverged as error:
            kept = ", ".join(f"{step * settings.batch / 1000:.10g}" for step in sorted(checkpoint_steps(state)))
            advice = f" Checkpoints are kept at {kept} kimg; set kimg to one of those to get its model."
            raise ImpastoError(f"Training stopped: {error}.{advice if kept else ''}") from None
        save_model(out, recipe.product, gan.discriminator, settings, dataset, steps * settings.batch)


def _fine_tuning(settings: TrainSettings, source: StoredModel, dataset: Dataset, out: Path) -> TrainSettings:
    """The source decides the networks' sizes, and its fingerprint stands for its path from here on."""
    if source.card.resolution != dataset.resolution:
        raise ImpastoError(
            f"{settings.start_from} makes {source.card.resolution} px pictures. "
            f"Build the dataset with --resolution {source.card.resolution}."
        )
    if source.folder.resolve() == out.resolve():
        raise ImpastoError(f"Fine-tuning would replace {out}, the model that it starts from. Give another --out.")
    return settings.model_copy(update={"network": source.card.settings.network, "start_from": source.card.fingerprint})


def _conditions(settings: TrainSettings, dataset: Dataset) -> Schema:
    schema = dataset.schema if settings.conditions is None else dataset.schema.select(settings.conditions)
    if schema.fields and all(field.width == 1 for field in schema.fields):
        raise ImpastoError(
            f"Every {' and '.join(schema.names)} in {dataset.path} is UNKNOWN, so the model could not be steered. "
            f"Build the dataset with a min_support below {dataset.manifest.min_support}, or ask for an "
            "unconditional model with `conditions: []` in params.yaml."
        )
    return schema


def _run(recipe: Recipe, batches: Batches, monitor: Monitor, steps: range, previous: Path | None) -> None:
    """Each checkpoint replaces `previous`, but those that come with a sample grid stay."""
    batch, saved_at = batches.settings.batch, time.monotonic()
    row_steps, grid_steps = max(16, steps.stop // CURVE_ROWS), max(16, math.ceil(steps.stop / GRIDS))
    progress = tqdm(
        initial=steps.start * batch, total=steps.stop * batch, unit="img", unit_scale=True, smoothing=0.05,
        mininterval=0.5 if sys.stderr.isatty() else 15, maxinterval=60, desc="Training",
    )  # fmt: skip
    # A stop waits for the step to end, because a state saved within one would be torn.
    with progress, stop_request() as stop:
        for step in steps:
            monitor.record(run_step(recipe, batches.at(step), step))
            done, finished, stopping = step + 1, step + 1 == steps.stop, stop.is_set()
            keep = finished or done % grid_steps == 0
            if finished or done % row_steps == 0:
                progress.set_postfix(ada_p=f"{monitor.add_row(done * batch).get('ada_p', 0):.3f}", refresh=False)
            if keep or stopping or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                monitor.check()
                if keep:
                    monitor.add_grid(recipe.product, done * batch)
                newest = save_checkpoint(monitor.state, done, recipe, {"curves": monitor.rows, "keep": keep})
                if previous:
                    previous.unlink()
                previous, saved_at = None if keep else newest, time.monotonic()
            progress.update(batch)
            if stopping and not finished:
                progress.close()
                log.warning(f"Stopped at {done * batch / 1000:g} kimg. The same command resumes.")
                raise KeyboardInterrupt
