"""Running the steps of a run. The first process also reports, takes snapshots and saves; the others only compute."""

import itertools
import logging
import math
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.signals import stop_request
from impasto_dataset.fields import Floats
from impasto_dataset.images import Pixels
from impasto_training.engine.batches import Batches
from impasto_training.engine.budget import Budget
from impasto_training.engine.loop import Loop
from impasto_training.engine.memory import make_loop
from impasto_training.errors import Diverged
from impasto_training.generator import sample
from impasto_training.recipes.base import Gan
from impasto_training.storage.runs import Run
from impasto_training.storage.snapshots import Snapshot, Snapshots
from impasto_training.watch import schedule
from impasto_training.watch.collapse import find_collapse
from impasto_training.watch.curves import Curves, rounded
from impasto_training.watch.grids import Grids
from impasto_training.watch.observer import Observer

log = logging.getLogger("impasto")

# Checkpoints come this often, or up to ten times less often if saving would take more than this share of the time.
CHECKPOINT_SECONDS = 60
CHECKPOINT_SHARE = 0.01
SHOWN_IN_PROGRESS_BAR = ("distance", "recall", "adherence", "ada_p")


def follow(recipe: Gan, batches: Batches, first_step: int) -> None:
    """Run steps as one of the processes after the first, until the first says that the run ends."""
    world = batches.world
    is_complete = world.any(False)
    if is_complete:
        return
    loop = make_loop(recipe, batches)
    with stop_request() as stop:
        for step in itertools.count(first_step):
            loop.step(step)
            if world.any(stop.is_set()):
                return


class Trainer:
    """The first process of a run. It goes on after `steps_done` steps, from the `notes` of their checkpoint.

    `model_name` is how messages refer to the model, as in `models/main`.
    """

    def __init__(
        self,
        recipe: Gan,
        batches: Batches,
        run: Run,
        observers: Sequence[Observer],
        model_name: str,
        steps_done: int,
        notes: dict[str, Any],
    ) -> None:
        self.recipe = recipe
        self.batches = batches
        self.run = run
        self.observers = observers
        self.model_name = model_name
        self.steps_done = steps_done
        self.curves = Curves(notes)
        self.grids = Grids(run.folder, batches)
        self.snapshots = Snapshots(run.folder)
        self.budget = Budget(recipe.settings, recipe.images_per_step, steps_done, notes.get("seconds", 0))
        self._last_row_step = steps_done
        self._checkpoint_due = time.monotonic() + CHECKPOINT_SECONDS
        self._newest_values: dict[str, float] = {}

    @property
    def images_seen(self) -> int:
        """How many real pictures the run has shown."""
        return self.steps_done * self.recipe.images_per_step

    def train(self) -> None:
        """Run the remaining steps. After Ctrl-C this saves a checkpoint, and then raises KeyboardInterrupt."""
        with ExitStack() as stack:
            for observer in self.observers:
                observer.begin(self.batches.dataset, self.recipe.schema, self.recipe.device)
                stack.callback(observer.end)
                observer.show_grids(self.grids.up_to(self.images_seen))
                observer.show_rows(self.curves.rows)
            is_complete = self.batches.world.any(self.budget.is_spent(self.steps_done))
            if is_complete:
                return
            loop = make_loop(self.recipe, self.batches)
            self.budget.start_clock()
            try:
                self._run_steps(loop)
            except Diverged as error:
                raise ImpastoError(f"Training stopped: {error}.{self._advice()}") from None

    def _run_steps(self, loop: Loop) -> None:
        # A stop waits for the step to end, because a state saved within one would be torn.
        with self._progress_bar() as bar, stop_request() as stop:
            while True:
                self.curves.record(loop.step(self.steps_done))
                self.steps_done += 1
                is_finished = self.budget.is_spent(self.steps_done)
                is_last_step = loop.world.any(is_finished or stop.is_set())
                self._keep_records(loop, is_finished, is_last_step)

                bar.set_postfix_str(self._postfix(), refresh=False)
                bar.total = self.budget.expected_steps(self.steps_done) * self.recipe.images_per_step
                bar.update(self.recipe.images_per_step)
                if is_last_step:
                    break
        if not is_finished:
            log.warning(f"Stopped at {self.images_seen / 1000:g} kimg. The same command resumes.")
            raise KeyboardInterrupt

    def _keep_records(self, loop: Loop, is_finished: bool, is_last_step: bool) -> None:
        """Take a snapshot, end a row or save a checkpoint, whichever is due after this step."""
        expected_steps = self.budget.expected_steps(self.steps_done)
        kimg = schedule.snapshot_due(self.steps_done, self.recipe.images_per_step, expected_steps)
        if is_finished:
            settings = self.recipe.settings
            kimg = settings.kimg if settings.minutes is None else self.images_seen / 1000
        if kimg is not None:
            # A snapshot may have something to say, which must not run into the progress bar.
            with tqdm.external_write_mode(file=sys.stderr):
                self._take_snapshot(loop, kimg, is_finished)
            return
        if schedule.is_row_due(self.steps_done, self.steps_done - self._last_row_step, expected_steps):
            self._add_row(scores={})
        if is_last_step or time.monotonic() > self._checkpoint_due:
            self._save_checkpoint(keep=False)

    def _check(self) -> None:
        self.curves.check()
        self.recipe.check()

    def _add_row(self, scores: dict[str, float]) -> None:
        self._check()
        row = self.curves.add_row(self.images_seen, scores)
        self._last_row_step = self.steps_done
        self._newest_values |= row
        for observer in self.observers:
            observer.show_rows([row])

    def _save_checkpoint(self, keep: bool) -> None:
        self._check()
        began = time.monotonic()
        self.run.save(self.steps_done, self.recipe, self.curves.notes() | {"seconds": self.budget.seconds}, keep)
        pause = (time.monotonic() - began) / CHECKPOINT_SHARE
        self._checkpoint_due = time.monotonic() + min(max(pause, CHECKPOINT_SECONDS), 10 * CHECKPOINT_SECONDS)

    def _take_snapshot(self, loop: Loop, kimg: float, is_final: bool) -> None:
        """Score the averaged generator, store it as a model with a checkpoint, and thin out earlier snapshots."""
        self._check()
        scores = self._score(loop.micro_batch, is_final)
        earlier = [snapshot for snapshot in self.snapshots.all() if snapshot.step < self.steps_done]
        collapse = find_collapse(scores, [snapshot.scores for snapshot in earlier])

        self.run.save_model(self.snapshots.path(self.images_seen), self.recipe, self.batches.dataset, self.images_seen)
        self.snapshots.add(
            Snapshot(
                step=self.steps_done,
                images_seen=self.images_seen,
                kimg=kimg,
                scores=scores,
                is_final=is_final,
                collapse=collapse,
            )
        )
        for observer in self.observers:
            observer.show_grids(self.grids.up_to(self.images_seen))
        self._add_row(scores)
        self._save_checkpoint(keep=True)
        for snapshot in self.snapshots.thin():
            self.run.drop(snapshot.step)

        if collapse is not None and (is_final or earlier[-1].collapse is None):
            log.warning(f"The run has collapsed by {kimg:g} kimg: {collapse}.{self._advice()}")

    def _score(self, micro_batch: int, is_final: bool) -> dict[str, float]:
        """Draw the sample grid, and gather the observers' scores."""
        generator = self.recipe.average

        def draw(c: Floats) -> Pixels:
            # Memory may be short, and a micro-batch is known to fit.
            z_parts = generator.prior.for_seeds(range(len(c))).split(micro_batch)
            c_parts = torch.from_numpy(c).split(micro_batch)
            return np.concatenate([sample(generator, z, c) for z, c in zip(z_parts, c_parts, strict=True)])

        scores = {"spread": self.grids.add(draw, self.images_seen)}
        progress = self.budget.progress(self.steps_done, is_final)
        for observer in self.observers:
            scores |= observer.measure(draw, progress)
        return {name: rounded(score) for name, score in scores.items() if math.isfinite(score)}

    def _advice(self) -> str:
        """Return a sentence, with its leading space, that names the best snapshot if there is one."""
        best = self.snapshots.best()
        if best is None:
            return ""
        return (
            f" Its best snapshot is {self.model_name}@{best.label}, which works wherever a model does; "
            f"training again with kimg {best.label} stores it as {self.model_name}."
        )

    def _progress_bar(self) -> tqdm:
        return tqdm(
            desc="Training",
            initial=self.images_seen,
            total=(self.budget.last_step or 0) * self.recipe.images_per_step,
            unit="img",
            unit_scale=True,
            smoothing=0.05,
            # A log file gets a line now and then.
            mininterval=0.5 if sys.stderr.isatty() else 15,
            maxinterval=60,
        )

    def _postfix(self) -> str:
        values = self._newest_values
        return ", ".join(f"{name} {values[name]:.3g}" for name in SHOWN_IN_PROGRESS_BAR if name in values)
