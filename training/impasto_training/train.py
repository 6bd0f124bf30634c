"""The train stage: run a recipe on a dataset, resuming where it stopped, and store the model."""

import logging
import math
from pathlib import Path

import torch

from impasto_core.errors import ImpastoError
from impasto_core.files import digest
from impasto_dataset.dataset import Dataset
from impasto_training import trainer
from impasto_training.engine.batches import Batches
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.engine.loop import Loop, micro_batch
from impasto_training.errors import Diverged
from impasto_training.hardware import keep_freed_memory
from impasto_training.ops import has_kernels
from impasto_training.recipes import make_recipe
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.storage.checkpoints import restore
from impasto_training.storage.fine_tuning import fine_tuning_settings, take_over
from impasto_training.storage.models import MODEL, load_model, save_model
from impasto_training.storage.runs import Checkpoint, Run, open_run
from impasto_training.watch.monitor import Monitor

log = logging.getLogger("impasto")


def train(
    settings: GanSettings,
    data: Path,
    out: Path,
    reports: Path,
    match_code: bool,
    device: torch.device,
    world: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """Train up to `settings.kimg`. With `match_code`, only resume a run that this very source code began."""
    dataset = Dataset(data)
    part = micro_batch(settings.batch, world.size, settings.micro_batch)
    keep_freed_memory()
    try:
        recipe = _starting_recipe(settings, dataset, out, device)
        settings = recipe.settings
        world.agree(digest(dataset.fingerprint, settings.model_dump()))
        batches = Batches(dataset, recipe.schema, settings, device, world)
        steps = math.ceil(round(settings.kimg * 1000) / recipe.images_per_step)
        if not world.is_first:
            _follow(recipe, batches, steps)
            return
        with MODEL.claim(out), open_run(out.resolve().name, settings, dataset, match_code) as run:
            _lead(recipe, batches, steps, run, reports)
            save_model(out, recipe.average, recipe.discriminator, settings, dataset, steps * recipe.images_per_step)
    except torch.OutOfMemoryError:
        raise ImpastoError(
            f"{device} has too little memory for {part} pictures at a time. Set `micro_batch: {max(1, part // 2)}` "
            "under `train`: the batch stays the same, and the run resumes."
        ) from None


def _starting_recipe(settings: GanSettings, dataset: Dataset, out: Path, device: torch.device) -> Gan:
    """Build the recipe as it is before its first step, with new networks or those of `start_from`."""
    if settings.start_from:
        source = load_model(Path(settings.start_from), device)
        recipe = make_recipe(fine_tuning_settings(settings, source, dataset, out), dataset, device)
        take_over(recipe, source)
    else:
        recipe = make_recipe(settings, dataset, device)
    recipe.prepare(dataset)
    return recipe


def _lead(recipe: Gan, batches: Batches, steps: int, run: Run, reports: Path) -> None:
    """The first process finds the checkpoint, hands it to the others, and keeps the records."""
    log.info(_describe(recipe, batches))
    checkpoint = run.resume(steps)
    start = _share_checkpoint(recipe, batches.world, checkpoint)
    curves = []
    if checkpoint is not None:
        log.info(f"Resuming at {start * recipe.images_per_step / 1000:g} kimg from {checkpoint.path}.")
        curves = checkpoint.notes.get("curves", [])
    del checkpoint  # Its contents can be gigabytes.

    monitor = Monitor(run.folder, reports, batches, curves)
    monitor.publish(start * recipe.images_per_step)
    if start == steps:
        return
    try:
        trainer.lead(recipe, Loop(recipe, batches), run, monitor, range(start, steps))
    except Diverged as error:
        kept = ", ".join(f"{step * recipe.images_per_step / 1000:.10g}" for step in run.steps())
        advice = f" Checkpoints are kept at {kept} kimg; set kimg to one of those to get its model." if kept else ""
        raise ImpastoError(f"Training stopped: {error}.{advice}") from None


def _follow(recipe: Gan, batches: Batches, steps: int) -> None:
    start = _share_checkpoint(recipe, batches.world, checkpoint=None)
    if start < steps:
        trainer.follow(Loop(recipe, batches), range(start, steps))


def _share_checkpoint(recipe: Gan, world: ProcessGroup, checkpoint: Checkpoint | None) -> int:
    """Bring every process to the first one's checkpoint, and return its step."""
    start = int(world.sum(torch.tensor(checkpoint.step if checkpoint else 0)))
    if start:
        restore(recipe, world.from_first(checkpoint.contents if checkpoint else b""))
    return start


def _describe(recipe: Gan, batches: Batches) -> str:
    dataset = batches.dataset
    conditions = ", ".join(recipe.schema.names) or "nothing"
    devices = f"{batches.world.size} x {recipe.device}" if batches.world.size > 1 else str(recipe.device)
    precision = str(recipe.dtype).removeprefix("torch.")
    operators = "kernels" if has_kernels(recipe.device, recipe.dtype) else "plain PyTorch"
    return (
        f"Training on {len(dataset):,} pictures at {dataset.resolution} px, conditioned on {conditions} "
        f"({devices}, {precision}, {operators})."
    )
