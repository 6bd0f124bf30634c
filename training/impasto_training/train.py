"""The train stage: run a recipe on a dataset, resuming where it stopped, and store the model."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

import impasto_dataset
import impasto_training
from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest
from impasto_dataset.dataset import Dataset
from impasto_training.engine.batches import Batches
from impasto_training.engine.budget import last_step
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.engine.memory import fit_in_memory
from impasto_training.hardware import keep_freed_memory
from impasto_training.ops import has_kernels
from impasto_training.recipes import make_recipe
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.storage.checkpoints import Checkpoint
from impasto_training.storage.model_files import MODEL, serialise
from impasto_training.storage.runs import Run, open_run
from impasto_training.storage.starting.planning import Plan, Request, plan_run, rebuild_settings
from impasto_training.trainer import Trainer, follow
from impasto_training.watch.observer import Observer
from impasto_training.watch.report_folder import ReportFolder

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
    observers: Sequence[Observer] = (),
    script_recipe: type[Gan] | None = None,
) -> None:
    """Train for `settings.kimg` or `settings.minutes`, going on from any earlier work that `plan_run` finds.

    `stated` holds the settings as the user gave them; by default, those that were passed to the settings' class. With
    `match_code`, only a run that this very source code began is resumed, and with `restart` none is. The curves and
    sample grids go to the folder `reports`, and to the `observers`. `script_recipe` is a user's own recipe.
    """
    dataset = Dataset(data).training_part()
    world.agree(digest(dataset.fingerprint, settings.model_dump()))
    keep_freed_memory()
    setup = _Setup(dataset, device, world, script_recipe)
    if not world.is_first:
        planned = rebuild_settings(settings, json.loads(world.from_first(b"")))
        fit_in_memory(partial(_follow, setup), planned, world)
        return

    if stated is None:
        stated = settings.model_dump(exclude_unset=True)
    request = Request(settings, stated, dataset, out, code=_source_digest() if match_code else None, restart=restart)
    with MODEL.claim(out, inputs=[data]):
        plan = plan_run(request)
        # Only the first process sees the earlier runs, whose settings the plan may keep.
        world.from_first(plan.settings.model_dump_json().encode())
        lead = partial(_lead, setup, plan, out, [ReportFolder(reports), *observers])
        fit_in_memory(lead, plan.settings, world)


@dataclass(frozen=True)
class _Setup:
    """What one process needs, beside the settings, to build its recipe and its batches."""

    dataset: Dataset
    device: torch.device
    world: ProcessGroup
    script_recipe: type[Gan] | None

    def build(self, settings: GanSettings) -> tuple[Gan, Batches]:
        """Return the recipe with random weights, and its batches."""
        recipe = make_recipe(settings, self.dataset, self.device, self.script_recipe)
        recipe.prepare(self.dataset)
        return recipe, Batches(self.dataset, recipe.schema, recipe.settings, self.device, self.world)


def _lead(setup: _Setup, plan: Plan, out: Path, observers: Sequence[Observer], settings: GanSettings) -> None:
    """The first process finds the checkpoint, hands it to the others, keeps the records and stores the model."""
    recipe, batches = setup.build(settings)
    if settings is plan.settings:  # An attempt with a smaller micro-batch has nothing new to say.
        log.info(_describe(recipe, batches))
        log.info(plan.explanation)
    with open_run(plan.key, plan.record, setup.dataset) as run:
        checkpoint = _first_checkpoint(recipe, setup.dataset, plan, run)
        steps_done = _share_checkpoint(recipe, setup.world, checkpoint)
        notes = {} if checkpoint is None else checkpoint.notes
        del checkpoint  # Its tensors can be gigabytes.

        trainer = Trainer(recipe, batches, run, observers, model_name=str(out), steps_done=steps_done, notes=notes)
        trainer.train()
        run.finish(out, recipe, setup.dataset, trainer.images_seen)


def _first_checkpoint(recipe: Gan, dataset: Dataset, plan: Plan, run: Run) -> Checkpoint | None:
    """Return the checkpoint at which the steps begin, or None if they begin with random weights."""
    if plan.weights is not None and not run.steps():
        plan.weights.copy_into(recipe)
        recipe.prepare(dataset)
        # The earlier weights become the run's own first checkpoint, so that it never needs their source again.
        first_step = plan.weights.images_seen // recipe.images_per_step
        run.save(first_step, recipe, {}, keep=True)
        return run.resume(first_step)

    checkpoint = run.resume(last_step(recipe.settings, recipe.images_per_step))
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


def _follow(setup: _Setup, settings: GanSettings) -> None:
    """Every other process takes its checkpoint from the first, and only computes."""
    recipe, batches = setup.build(settings)
    follow(recipe, batches, first_step=_share_checkpoint(recipe, setup.world, checkpoint=None))


def _share_checkpoint(recipe: Gan, world: ProcessGroup, checkpoint: Checkpoint | None) -> int:
    """Bring every process to the first one's checkpoint, and return its step."""
    tensors = {} if checkpoint is None else checkpoint.tensors
    if world.size > 1:
        tensors = safetensors.torch.load(world.from_first(serialise(tensors)))
    if tensors:
        recipe.load_checkpoint_tensors(tensors)
    return int(world.sum(torch.tensor(0 if checkpoint is None else checkpoint.step)))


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
