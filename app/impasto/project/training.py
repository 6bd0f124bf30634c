"""From params.yaml and a caller's overrides to a training run, for both `impasto train` and `impasto.train`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from impasto.project.params import Params, load_params, merged, stage_device
from impasto.project.tracking import trackers
from impasto_core.errors import ImpastoError, suggest
from impasto_evaluation.settings import WatchSettings
from impasto_evaluation.watch import QualityObserver
from impasto_training.engine.distributed import ProcessGroup, run_on_devices
from impasto_training.recipes import RECIPES, validate_settings
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.recipes.scripts import script_settings
from impasto_training.train import train
from impasto_training.watch.observer import Observer


@dataclass(frozen=True)
class Training:
    """A request to train the model `out`. `stated` are its settings as the user gave them, without any default."""

    out: Path
    settings: GanSettings
    stated: dict[str, Any]
    watch: WatchSettings
    script_recipe: type[Gan] | None

    @classmethod
    def of(
        cls,
        name: str | None,
        out: Path | None,
        overrides: dict[str, Any],
        recipe: type[Gan] | str | None = None,
        section: str | None = None,
    ) -> Self:
        """Lay the entry `name` of `models`, the entry `section` of `scripts` and `overrides` over `train`."""
        params = load_params()
        if out is None:
            out = Path("models", name or next(iter(params.models), "main"))
        name = name or _entry_for(out, params)
        params.training(name)  # This reports a mistake in the file as the file's.

        own = merged(_script_section(params, section), _with_one_length(overrides))
        if isinstance(recipe, str):
            own["recipe"] = recipe
        stated = merged(params.stated_training(name), own)
        where = "The settings given" if section is None else f"params.yaml, scripts.{section}, or the settings given"
        if recipe is None or isinstance(recipe, str):
            return cls(out, validate_settings(stated, where, section="train"), stated, params.watch, None)

        settings = script_settings(recipe, stated, {key: stated[key] for key in own}, where)
        if recipe in RECIPES.values():
            plain = settings.model_copy(update={"script": None})
            return cls(out, plain, stated | {"recipe": plain.recipe}, params.watch, None)
        return cls(out, settings, stated | settings.model_dump(include={"recipe", "script"}), params.watch, recipe)

    @property
    def reports(self) -> Path:
        """The folder of the reports about the model, which is named after the model's folder."""
        return Path("reports", self.out.resolve().name)

    def run(
        self,
        dataset: Path,
        device: str | None,
        restart: bool = False,
        match_code: bool = False,
        observers: Sequence[Observer] = (),
    ) -> ProcessGroup:
        """Train on all the devices that the settings ask for, and return this process's place among them."""
        job = partial(
            train,
            self.settings,
            dataset,
            self.out,
            self.reports / "training",
            match_code,
            stated=self.stated,
            restart=restart,
            observers=[QualityObserver(self.watch), *trackers(self.reports), *observers],
            script_recipe=self.script_recipe,
        )
        return run_on_devices(job, stage_device(device), self.settings.devices)


def _entry_for(out: Path, params: Params) -> str | None:
    """Return the entry of `models` that is named like the output folder, else `main` if there is such an entry."""
    for name in (out.name, "main"):
        if name in params.models:
            return name
    return None


def _script_section(params: Params, section: str | None) -> dict[str, Any]:
    if section is None:
        return {}
    if section not in params.scripts:
        raise ImpastoError(f"params.yaml has no entry '{section}' under `scripts`. {suggest(section, params.scripts)}")
    return params.scripts[section] or {}


def _with_one_length(overrides: dict[str, Any]) -> dict[str, Any]:
    """A time takes the place of kimg, so a caller who gives kimg also switches off the time in params.yaml."""
    if "kimg" not in overrides:
        return overrides
    if overrides.get("minutes") is not None:
        raise ImpastoError("Give a run either kimg or minutes, not both.")
    return overrides | {"minutes": None}
