"""The train stage: run a recipe on a dataset, resuming where it stopped, and store the model."""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

import impasto_dataset
import impasto_training
from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest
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
from impasto_training.storage.checkpoints import Checkpoint
from impasto_training.storage.model_files import MODEL, serialise
from impasto_training.storage.planning import Plan, Request, plan_run, rebuild_settings
from impasto_training.storage.runs import Run, open_run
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
    *,
    stated: dict[str, Any] | None = None,
    restart: bool = False,
) -> None:
    """Train up to `settings.kimg`, going on from earlier work where `storage.planning` finds some.

    `stated` holds the settings as the user gave them; by default, those that were passed to the settings' class. With
    `match_code`, only a run that this very source code began is resumed, and with `restart` none is.
    """
    dataset = Dataset(data).training_part()
    world.agree(digest(dataset.fingerprint, settings.model_dump()))
    keep_freed_memory()
    if not world.is_first:
        _follow(settings, dataset, device, world)
        return

    if stated is None:
        stated = settings.model_dump(exclude_unset=True)
    request = Request(settings, stated, dataset, out, code=_source_digest() if match_code else None, restart=restart)
    with MODEL.claim(out, inputs=[data]):
        plan = plan_run(request)
        # Only the first process sees the earlier runs, whose settings the plan may keep.
        world.from_first(plan.settings.model_dump_json().encode())
        with _explain_memory(plan.settings, device, world):
            recipe, batches, steps = _set_up(plan.settings, dataset, device, world)
            log.info(_describe(recipe, batches))
            log.info(plan.explanation)
            with open_run(plan.key, plan.record, dataset) as run:
                _lead(recipe, batches, steps, plan, run, reports)
                run.finish(out, recipe, dataset, steps * recipe.images_per_step)


def _set_up(
    settings: GanSettings, dataset: Dataset, device: torch.device, world: ProcessGroup
) -> tuple[Gan, Batches, int]:
    """Return the recipe with random weights, its batches, and the number of steps of the whole run."""
    recipe = make_recipe(settings, dataset, device)
    recipe.prepare(dataset)
    batches = Batches(dataset, recipe.schema, recipe.settings, device, world)
    steps = math.ceil(round(settings.kimg * 1000) / recipe.images_per_step)
    return recipe, batches, steps


def _lead(recipe: Gan, batches: Batches, steps: int, plan: Plan, run: Run, reports: Path) -> None:
    """The first process finds the checkpoint, hands it to the others, and keeps the records."""
    checkpoint = _first_checkpoint(recipe, batches.dataset, steps, plan, run)
    start = _share_checkpoint(recipe, batches.world, checkpoint)
    curves = [] if checkpoint is None else checkpoint.notes.get("curves", [])
    del checkpoint  # Its tensors can be gigabytes.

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


def _first_checkpoint(recipe: Gan, dataset: Dataset, steps: int, plan: Plan, run: Run) -> Checkpoint | None:
    """Return the checkpoint at which the steps begin, or None if they begin with random weights."""
    if plan.weights is not None:
        plan.weights.copy_into(recipe)
        recipe.prepare(dataset)
        # The earlier weights become the run's own first checkpoint, so that it never needs their source again.
        first_step = plan.weights.images_seen // recipe.images_per_step
        run.save(first_step, recipe, {}, keep=True)
        return run.resume(first_step)

    checkpoint = run.resume(steps)
    if checkpoint is not None:
        log.info(f"Resuming at {checkpoint.step * recipe.images_per_step / 1000:g} kimg from {checkpoint.path}.")
    elif run.record.warm_starts:
        raise ImpastoError(
            f"{run.folder} has no intact checkpoint up to {recipe.settings.kimg:g} kimg, and so lacks the earlier "
            "weights that it began with. Give --restart to begin a new run."
        )
    elif run.steps():
        log.info(f"Its checkpoints all lie beyond {recipe.settings.kimg:g} kimg, so it starts from the beginning.")
    return checkpoint


def _follow(own_settings: GanSettings, dataset: Dataset, device: torch.device, world: ProcessGroup) -> None:
    """Every other process takes its settings and its checkpoint from the first, and only computes."""
    settings = rebuild_settings(own_settings, json.loads(world.from_first(b"")))
    with _explain_memory(settings, device, world):
        recipe, batches, steps = _set_up(settings, dataset, device, world)
        start = _share_checkpoint(recipe, world, checkpoint=None)
        if start < steps:
            trainer.follow(Loop(recipe, batches), range(start, steps))


def _share_checkpoint(recipe: Gan, world: ProcessGroup, checkpoint: Checkpoint | None) -> int:
    """Bring every process to the first one's checkpoint, and return its step."""
    tensors = {} if checkpoint is None else checkpoint.tensors
    if world.size > 1:
        tensors = safetensors.torch.load(world.from_first(serialise(tensors)))
    if tensors:
        recipe.load_checkpoint_tensors(tensors)
    return int(world.sum(torch.tensor(0 if checkpoint is None else checkpoint.step)))


@contextmanager
def _explain_memory(settings: GanSettings, device: torch.device, world: ProcessGroup) -> Iterator[None]:
    part = micro_batch(settings.batch, world.size, settings.micro_batch)
    try:
        yield
    except torch.OutOfMemoryError:
        raise ImpastoError(
            f"{device} has too little memory for {part} pictures at a time. Set `micro_batch: {max(1, part // 2)}` "
            "under `train`: the batch stays the same, and the run resumes."
        ) from None


def _source_digest() -> str:
    folders = [Path(package.__path__[0]) for package in (impasto_training, impasto_dataset)]
    return digest(*(content_digest(folder) for folder in folders))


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
