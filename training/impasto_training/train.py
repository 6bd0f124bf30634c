"""The train stage: run a recipe on a dataset, resuming where it stopped, and store the model."""

import logging
import math
import sys
import time
from pathlib import Path
from typing import cast

import torch
from tqdm import tqdm

import impasto_dataset
from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest
from impasto_core.signals import stop_request
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema, Text
from impasto_training.engine.batches import Batches
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.engine.loop import Loop, micro_batch
from impasto_training.engine.monitor import Monitor
from impasto_training.errors import Diverged
from impasto_training.hardware import choose_dtype, keep_freed_memory
from impasto_training.ops import has_kernels
from impasto_training.recipes import make_gan
from impasto_training.recipes.base import Gan, Recipe
from impasto_training.settings import TrainSettings
from impasto_training.storage.checkpoints import checkpoint_steps, read_checkpoint, restore, run_folder, save_checkpoint
from impasto_training.storage.models import MODEL, StoredModel, load_model, save_model
from impasto_training.storage.transfer import transfer

log = logging.getLogger("impasto")

CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 60, 0.01
CURVE_ROWS, GRIDS = 200, 10


def train(
    settings: TrainSettings,
    data: Path,
    out: Path,
    reports: Path,
    match_code: bool,
    device: torch.device,
    world: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """Train up to `settings.kimg`. With `match_code`, only resume a run that this very source code began."""
    dataset, dtype = Dataset(data), choose_dtype(settings.precision, device)
    schema = _conditions(settings, dataset)
    source = load_model(Path(settings.start_from), device) if settings.start_from else None
    settings = _fine_tuning(settings, source, schema, dataset, out) if source else settings
    if dtype == torch.float16 and not (settings.architecture == "stylegan2" and settings.network.clamp):
        raise ImpastoError("Training in float16 needs stylegan2-ada with `network: {clamp: 256}`, or it overflows.")
    if settings.architecture == "iwgan" and settings.kimg > (end := settings.logo.decay_kimg or math.inf):
        raise ImpastoError(f"The learning rate is zero from {end:g} kimg on. Raise logo.decay_kimg, or lower kimg.")
    part = micro_batch(settings.batch, world.size, settings.micro_batch)
    world.agree(digest(dataset.fingerprint, settings.model_dump()))
    keep_freed_memory()
    try:
        gan = make_gan(settings, schema, dataset.resolution, device, dtype)
        if source:
            _take_over(gan, source)
        gan.prepare(dataset)
        recipe, batches = gan.recipe(), Batches(dataset, schema, settings, device, world)
        steps = math.ceil(round(settings.kimg * 1000) / (settings.batch * recipe.real_batches))
        if not world.is_first:
            return _follow(recipe, batches, steps)
        with MODEL.claim(out):
            _lead(recipe, batches, steps, out.resolve().name, reports, match_code)
            seen = steps * settings.batch * recipe.real_batches
            save_model(out, gan.average, gan.discriminator, settings, dataset, seen)
    except torch.OutOfMemoryError:
        raise ImpastoError(
            f"{device} has too little memory for {part} pictures at a time. Set `micro_batch: {max(1, part // 2)}` "
            "under `train`: the batch stays the same, and the run resumes."
        ) from None


def _lead(recipe: Recipe, batches: Batches, steps: int, name: str, reports: Path, match_code: bool) -> None:
    """The first process finds the checkpoint, hands it to the others, and keeps the records."""
    dataset, device, world = batches.dataset, batches.device, batches.world
    sources = (Path(__file__).parent, Path(impasto_dataset.__file__).parent)
    code = digest(*map(content_digest, sources)) if match_code else None
    shown = batches.settings.batch * recipe.real_batches
    with run_folder(name, batches.settings, dataset, code) as state:
        log.info(
            f"Training on {len(dataset):,} pictures at {dataset.resolution} px, conditioned on "
            f"{', '.join(batches.table.schema.names) or 'nothing'} ({f'{world.size} x ' * (world.size > 1)}{device}, "
            f"{str(recipe.dtype).removeprefix('torch.')}, "
            f"{'kernels' if has_kernels(device, recipe.dtype) else 'plain PyTorch'})."
        )
        saved = checkpoint_steps(state)
        start = max((step for step in saved if step <= steps), default=0)
        contents, notes = read_checkpoint(saved[start]) if start else (b"", {})
        _resume(recipe, world, start, contents)
        del contents
        if start:
            log.info(f"Resuming at {start * shown / 1000:g} kimg from {saved[start]}.")
        monitor = Monitor(state, reports, batches, notes.get("curves", []))
        monitor.publish(start * shown)
        try:
            if start < steps:
                _run(
                    Loop(recipe, batches), monitor, range(start, steps), None if notes.get("keep") else saved.get(start)
                )
        except Diverged as error:
            kept = ", ".join(f"{step * shown / 1000:.10g}" for step in sorted(checkpoint_steps(state)))
            advice = f" Checkpoints are kept at {kept} kimg; set kimg to one of those to get its model."
            raise ImpastoError(f"Training stopped: {error}.{advice if kept else ''}") from None


def _resume(recipe: Recipe, world: ProcessGroup, start: int = 0, contents: bytes = b"") -> int:
    """Bring every process to the first one's checkpoint, and return its step."""
    start = int(world.sum(torch.tensor(start)))
    if start:
        restore(recipe, world.from_first(contents))
    return start


def _follow(recipe: Recipe, batches: Batches, steps: int) -> None:
    start = _resume(recipe, batches.world)
    if start == steps:
        return
    loop = Loop(recipe, batches)
    with stop_request() as stop:
        for step in range(start, steps):
            loop.step(step)
            if batches.world.any(stop.is_set()):
                return


def _fine_tuning(
    settings: TrainSettings, source: StoredModel, schema: Schema, dataset: Dataset, out: Path
) -> TrainSettings:
    """The source decides the networks' sizes, and its fingerprint stands for its path from here on."""
    if source.card.resolution != dataset.resolution:
        raise ImpastoError(
            f"{settings.start_from} makes {source.card.resolution} px pictures. "
            f"Build the dataset with --resolution {source.card.resolution}."
        )
    if source.folder.resolve() == out.resolve():
        raise ImpastoError(f"Fine-tuning would replace {out}, the model that it starts from. Give another --out.")
    old = source.card.settings
    if old.recipe != settings.recipe:
        raise ImpastoError(f"{settings.start_from} was trained as {old.recipe}. Set `recipe: {old.recipe}`.")
    if old.architecture != "stylegan2" and source.card.condition_schema != schema:
        raise ImpastoError(f"Every layer of {old.recipe} reads the labels, so it can only go on with the same ones.")
    logo = settings.logo.model_copy(update=old.logo.model_dump(include={"width", "z_dim"}))
    return settings.model_copy(update={"network": old.network, "logo": logo, "start_from": source.card.fingerprint})


def _take_over(gan: Gan, source: StoredModel) -> None:
    old, new = source.generator.schema, gan.generator.schema
    transfer(source.generator, old, gan.generator, new)
    gan.average.load_state_dict(gan.generator.state_dict())
    if discriminator := source.discriminator():
        transfer(discriminator.to(gan.generator.device), old, gan.discriminator, new)


def _conditions(settings: TrainSettings, dataset: Dataset) -> Schema:
    schema = dataset.schema if settings.conditions is None else dataset.schema.select(settings.conditions)
    if settings.recipe in ("dcgan", "iwgan"):
        if settings.conditions:
            raise ImpastoError(f"The recipe {settings.recipe} takes no conditions. Use {settings.recipe}-lc.")
        return Schema()
    if settings.architecture != "stylegan2" and not schema.fields:
        raise ImpastoError(
            f"{settings.recipe} needs labels. `impasto cluster` makes some; {settings.architecture} needs none."
        )
    if settings.recipe == "iwgan-ac" and (texts := [field.name for field in schema.fields if isinstance(field, Text)]):
        raise ImpastoError(f"iwgan-ac cannot classify the text '{texts[0]}'. Leave it out of `conditions`.")
    if schema.fields and all(field.width == 1 for field in schema.fields):
        raise ImpastoError(
            f"Every {' and '.join(schema.names)} in {dataset.path} is UNKNOWN, so the model could not be steered. "
            f"Build the dataset with a min_support below {dataset.manifest.min_support}, or ask for an "
            "unconditional model with `conditions: []` in params.yaml."
        )
    return schema


def _run(loop: Loop, monitor: Monitor, steps: range, previous: Path | None) -> None:
    """Each checkpoint replaces `previous`, but those that come with a sample grid stay."""
    recipe, due = loop.recipe, time.monotonic() + CHECKPOINT_SECONDS
    shown = loop.batches.settings.batch * recipe.real_batches
    row_steps, grid_steps = max(16, steps.stop // CURVE_ROWS), max(16, math.ceil(steps.stop / GRIDS))
    progress = tqdm(
        initial=steps.start * shown, total=steps.stop * shown, unit="img", unit_scale=True, smoothing=0.05,
        mininterval=0.5 if sys.stderr.isatty() else 15, maxinterval=60, desc="Training",
    )  # fmt: skip
    # A stop waits for the step to end, because a state saved within one would be torn.
    with progress, stop_request() as stop:
        for step in steps:
            monitor.record(loop.step(step))
            done, finished, stopping = step + 1, step + 1 == steps.stop, loop.world.any(stop.is_set())
            keep = finished or done % grid_steps == 0
            if finished or done % row_steps == 0:
                recipe.check()
                row = monitor.add_row(done * shown)
                progress.set_postfix({name: f"{row[name]:.3f}" for name in row.keys() & {"ada_p"}}, refresh=False)
            if keep or stopping or time.monotonic() > due:
                monitor.check()
                recipe.check()
                if keep:
                    monitor.add_grid(cast(Gan, recipe.state).average, done * shown)
                began = time.monotonic()
                newest = save_checkpoint(monitor.state, done, recipe, {"curves": monitor.rows, "keep": keep})
                if previous:
                    previous.unlink()
                # A large model on a fast device saves less often, so that saving stays a small share of the time.
                pause = (time.monotonic() - began) / CHECKPOINT_SHARE
                previous = None if keep else newest
                due = time.monotonic() + min(max(CHECKPOINT_SECONDS, pause), 10 * CHECKPOINT_SECONDS)
            progress.update(shown)
            if stopping and not finished:
                progress.close()
                log.warning(f"Stopped at {done * shown / 1000:g} kimg. The same command resumes.")
                raise KeyboardInterrupt
