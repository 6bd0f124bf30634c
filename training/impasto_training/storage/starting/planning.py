"""Deciding how training begins, and saying why.

The first of these that applies is taken. `restart` skips all but the fourth and the fifth, and `warm_start: false`
skips the second and the third.

1. Resume a run of the same data, settings and code.
2. Continue the model in the output folder, if it has these data and settings but its checkpoints are elsewhere.
3. Go on from the weights of this model's latest run to whose dataset only pictures or labels have been added.
4. Fine-tune the model that `start_from` names.
5. Start afresh.
"""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from impasto_core.errors import ImpastoError
from impasto_core.files import digest
from impasto_dataset.dataset import Dataset
from impasto_training.recipes import parse_settings
from impasto_training.recipes.base import GanSettings
from impasto_training.storage.history import kept_models, name_of
from impasto_training.storage.inventory import Inventory
from impasto_training.storage.locating import locate_model
from impasto_training.storage.model_files import MODEL, ModelCard, WarmStart, is_intact, read_card, without_rare_values
from impasto_training.storage.runs import INVENTORY, EarlierRun, RunRecord, earlier_runs, made_model
from impasto_training.storage.snapshots import keep_snapshot
from impasto_training.storage.starting.comparing import Comparison, Flat, compare, flatten, identity, nest
from impasto_training.storage.starting.warm_starts import EarlierWeights, with_sizes_for

MAX_LISTED_KEYS = 6


@dataclass(frozen=True)
class Request:
    """What the user asks to train.

    `stated` holds the settings as the user gave them, before any default was filled in. `code` is a hash of the source
    code that a resumed run must share, or None if any code will do.
    """

    settings: GanSettings
    stated: dict[str, Any]
    dataset: Dataset
    out: Path
    code: str | None = None
    restart: bool = False


@dataclass(frozen=True)
class Plan:
    """The run to open, which is called `key`, with its resolved `settings`.

    A new run begins with the earlier `weights`, if there are any. `explanation` tells the user how it begins and why.
    """

    key: str
    record: RunRecord
    settings: GanSettings
    explanation: str
    weights: EarlierWeights | None = None


def plan_run(request: Request) -> Plan:
    """Decide how the requested training begins."""
    planner = _Planner(request)
    plan = None
    if not request.restart:
        plan = planner.resume_run()
        if plan is None and request.settings.warm_start:
            plan = planner.continue_stored_model() or planner.continue_with_added_data()
    return plan or planner.start_new_run()


def rebuild_settings(like: GanSettings, values: dict[str, Any]) -> GanSettings:
    """Parse nested settings. If they have the recipe of `like`, they get its class, which may be a user's own."""
    if values.get("recipe", like.recipe) != like.recipe:
        return parse_settings(values)
    own_values = {key: value for key, value in values.items() if key in type(like).model_fields}
    return type(like).model_validate(own_values | {"recipe": like.recipe})


class _Planner:
    """Holds what the ways to begin share. Each of them returns a plan, or None if it does not apply."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.dataset = request.dataset
        self.name = name_of(request.out)
        self.runs = earlier_runs()
        self.stored_card = read_card(request.out) if MODEL.holds(request.out) else None
        self.stated = flatten(request.stated)
        self.source_folder = self._locate_source()
        self.source_card = None if self.source_folder is None else read_card(self.source_folder)
        if self.source_card is not None:
            self._check_source(self.source_card)
            # The source's fingerprint stands for its path, which may hold another model tomorrow.
            self.stated["start_from"] = self.source_card.fingerprint
            self.stated.setdefault("recipe", self.source_card.settings.recipe)

    def resume_run(self) -> Plan | None:
        """Find the run with these data, settings and code. Runs of this model's name come before all others."""
        for run in sorted(self.runs, key=lambda run: not self._is_own(run)):
            if run.record.dataset != self.dataset.fingerprint or run.record.code != self.request.code:
                continue
            comparison = self._compare_with_run(run)
            if comparison is None or comparison.changed or not self._may_resume(run.record.warm_starts):
                continue
            origin = "" if run.record.name == self.name else f", which began as '{run.record.name}'"
            explanation = f"The data and settings are those of the run {run.folder.name}{origin}."
            record = self._record(comparison.settings, run.record.warm_starts)
            return Plan(run.folder.name, record, comparison.settings, explanation + _describe_kept(comparison))
        return None

    def continue_stored_model(self) -> Plan | None:
        """Go on from the model in the output folder, as after a clone and `dvc pull`."""
        card = self.stored_card
        if card is None or card.dataset_fingerprint != self.dataset.fingerprint or self.request.code is not None:
            return None
        if any(made_model(run.record, card) for run in self.runs):
            return None  # Its run is here, and did not match.
        comparison = self._compare(card.settings.model_dump(mode="json"), card.stated)
        if comparison is None or comparison.changed or not card.images_seen:
            return None
        start = WarmStart(
            reason="stored model",
            model=card.fingerprint,
            dataset=card.dataset_fingerprint,
            images_seen=card.images_seen,
        )
        if not self._may_resume([start]) or not is_intact(self.request.out):
            return None
        explanation = (
            f"Going on from {self.request.out} at {card.images_seen / 1000:g} kimg. Its checkpoints are not here, "
            f"so the optimisers start anew.{_describe_kept(comparison)}"
        )
        weights = EarlierWeights.of_model(self.request.out, card, is_continued=True)
        return self._new_plan(comparison.settings, explanation, [*card.warm_starts, start], weights)

    def continue_with_added_data(self) -> Plan | None:
        """Go on from the weights of this model's last run with these settings, if its dataset has only grown."""
        for run in filter(self._is_own, self.runs):
            comparison = self._compare_with_run(run)
            earlier = Inventory.read(run.folder / INVENTORY)
            old_schema = run.record.condition_schema
            if comparison is None or comparison.changed or earlier is None or old_schema is None:
                continue
            added = self._inventory.without(earlier)
            if run.record.code != self.request.code or earlier.without(self._inventory) or not added:
                continue
            settings = comparison.settings
            try:
                settings.check_fine_tuning(old_schema, without_rare_values(settings.choose_schema(self.dataset)))
            except ImpastoError:
                continue
            checkpoint = run.latest_checkpoint()
            if checkpoint is None:
                continue

            images_seen = checkpoint.notes.get("images_seen", checkpoint.step * settings.batch)
            start = WarmStart(reason="added data", dataset=run.record.dataset, images_seen=images_seen)
            explanation = (
                f"The dataset has only gained {added}, so training goes on from the weights that the run "
                f"{run.folder.name} had at {images_seen / 1000:g} kimg, and counts kimg from 0. "
                f"--restart starts afresh.{_describe_kept(comparison)}"
            )
            weights = EarlierWeights.of_checkpoint(checkpoint, old_schema, self.dataset.resolution)
            return self._new_plan(settings, explanation, [*run.record.warm_starts, start], weights)
        return None

    def start_new_run(self) -> Plan:
        """Begin with today's defaults, from the model that `start_from` names or else from random weights."""
        settings = self._resolve(self.stated)
        card = self.source_card
        if card is None or self.source_folder is None:
            return self._new_plan(settings, f"Starting afresh: {self._why_new()}.", [], None)

        settings.check_fine_tuning(card.condition_schema, without_rare_values(settings.choose_schema(self.dataset)))
        start = WarmStart(
            reason="fine-tuning", model=card.fingerprint, dataset=card.dataset_fingerprint, images_seen=card.images_seen
        )
        explanation = (
            f"Starting from {self.request.settings.start_from}, the model {card.fingerprint}: {self._why_new()}."
        )
        weights = EarlierWeights.of_model(self.source_folder, card, is_continued=False)
        return self._new_plan(settings, explanation, [*card.warm_starts, start], weights)

    def _locate_source(self) -> Path | None:
        """Return the folder of the model that `start_from` names."""
        if not self.request.settings.start_from:
            return None
        folder = locate_model(Path(self.request.settings.start_from))
        keep_snapshot(folder)
        card = self.stored_card
        is_itself = folder.resolve() == self.request.out.resolve()
        if is_itself and card is not None and card.dataset_fingerprint == self.dataset.fingerprint:
            # If the model has already been fine-tuned in place on this dataset, the source is the one it replaced.
            for earlier in kept_models(self.name):
                if earlier.card.fingerprint == card.settings.start_from:
                    return earlier.folder
        return folder

    def _check_source(self, card: ModelCard) -> None:
        source = self.request.settings.start_from
        if card.resolution > self.dataset.resolution:
            raise ImpastoError(
                f"{source} makes {card.resolution} px pictures, and a model cannot shrink. "
                f"Build the dataset with --resolution {card.resolution}."
            )
        recipe = card.settings.recipe
        if self.stated.get("recipe", recipe) != recipe:
            raise ImpastoError(f"{source} was trained as {recipe}. Set `recipe: {recipe}`.")

    def _resolve(self, stated: Flat) -> GanSettings:
        """Fill in today's defaults. A model that is fine-tuned decides the sizes of the networks."""
        settings = rebuild_settings(self.request.settings, nest(stated))
        if self.source_card is not None:
            settings = with_sizes_for(settings, self.source_card, self.dataset.resolution)
        return settings.resolve(self.dataset.resolution, len(self.dataset))

    def _is_own(self, run: EarlierRun) -> bool:
        """Tell whether a run has this model's name, or made the model that was moved to the output folder."""
        if run.record.name == self.name:
            return True
        return self.stored_card is not None and made_model(run.record, self.stored_card)

    def _compare_with_run(self, run: EarlierRun) -> Comparison | None:
        stated_then = run.record.stated
        if stated_then is None and not self._is_own(run):
            # Nothing says that another model's settings were left out, and not chosen, so none of them is kept.
            stated_then = flatten(run.record.settings)
        return self._compare(run.record.settings, stated_then)

    def _compare(self, recorded_values: dict[str, Any], stated_then: Flat | None) -> Comparison | None:
        """Compare with recorded settings, or return None if they are not those of any recipe that is at hand."""
        try:
            recorded = rebuild_settings(self.request.settings, recorded_values)
            recorded = recorded.resolve(self.dataset.resolution, len(self.dataset))
            return compare(self.stated, identity(recorded), stated_then, self._resolve)
        except ValueError:
            return None

    def _may_resume(self, warm_starts: Sequence[WarmStart]) -> bool:
        """Tell whether the request allows a run that began so, and asks for at least the kimg at which it began."""
        if not warm_starts or warm_starts[-1].reason == "fine-tuning":
            return True
        if self.request.settings.minutes is not None:
            return self.request.settings.warm_start
        last = warm_starts[-1]
        first_image = (last.images_seen or 0) if last.reason == "stored model" else 0
        batch = self._resolve(self.stated).batch
        # A run ends with a whole step, so a model may have seen a little more than its kimg.
        return self.request.settings.warm_start and first_image < self.request.settings.kimg * 1000 + batch

    @cached_property
    def _inventory(self) -> Inventory:
        return Inventory.of(self.dataset, self._resolve(self.stated).choose_schema(self.dataset))

    def _record(self, settings: GanSettings, warm_starts: Sequence[WarmStart]) -> RunRecord:
        return RunRecord(
            dataset=self.dataset.fingerprint,
            settings=nest(identity(settings)),
            code=self.request.code,
            warm_starts=tuple(warm_starts),
            name=self.name,
            stated=self.stated,
            schema=without_rare_values(settings.choose_schema(self.dataset)),
        )

    def _new_plan(
        self, settings: GanSettings, explanation: str, warm_starts: Sequence[WarmStart], weights: EarlierWeights | None
    ) -> Plan:
        """Give a new run a folder of its own, even if a restart has the very settings of an earlier run."""
        record = self._record(settings, warm_starts)
        course = record.model_dump(include={"dataset", "settings", "code", "warm_starts"})
        taken = {run.folder.name for run in self.runs}
        keys = (f"{self.name}-{digest(course, attempt)}" for attempt in itertools.count())
        return Plan(next(key for key in keys if key not in taken), record, settings, explanation, weights)

    def _why_new(self) -> str:
        """Say what differs from the nearest earlier run: the one with the fewest differences, and of this name."""
        if self.request.restart:
            return "--restart was given"
        own_runs = list(filter(self._is_own, self.runs))
        differences = {run.folder.name: self._differences(run) for run in own_runs or self.runs}
        if not differences:
            return "this project has no earlier run"
        nearest = min(differences, key=lambda key: len(differences[key]))
        return f"since the nearest earlier run, {nearest}, {_listed(differences[nearest], '; ')}"

    def _differences(self, run: EarlierRun) -> list[str]:
        comparison = self._compare_with_run(run)
        if comparison is None:
            return ["the recipe has changed"]
        differences = [
            f"{key} has changed from {json.dumps(then)} to {json.dumps(now)}"
            for key, (then, now) in comparison.changed.items()
        ]
        if run.record.dataset != self.dataset.fingerprint:
            differences.append(self._describe_new_data(run))
        if run.record.code != self.request.code:
            differences.append("the source code has changed")
        return differences or ["`warm_start` or `kimg` no longer allows the weights that it began with"]

    def _describe_new_data(self, run: EarlierRun) -> str:
        earlier = Inventory.read(run.folder / INVENTORY)
        if earlier is None:
            return "the dataset has changed"
        lost = earlier.without(self._inventory)
        if lost:
            return f"the dataset has lost or changed {lost}"
        added = self._inventory.without(earlier)
        return f"the dataset has gained {added}" if added else "the dataset was built with other settings"


def _describe_kept(comparison: Comparison) -> str:
    if not comparison.kept:
        return ""
    kept = [f"{key}: {json.dumps(value)}" for key, value in comparison.kept.items()]
    return f" It keeps {_listed(kept, ', ')}, as it began; --restart takes today's defaults."


def _listed(items: list[str], separator: str) -> str:
    more = len(items) - MAX_LISTED_KEYS
    return separator.join(items[:MAX_LISTED_KEYS]) + (f" and {more} more" if more > 0 else "")
