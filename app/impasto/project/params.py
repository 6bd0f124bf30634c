"""params.yaml: the one place for settings, and the flags that override it."""

import re
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ruamel.yaml import YAML, YAMLError

from impasto_core.errors import ImpastoError, suggest
from impasto_core.settings import Settings, Validated, validate
from impasto_crawler.settings import CrawlSettings
from impasto_dataset.settings import DatasetSettings
from impasto_evaluation.settings import ClusterSettings, EvaluateSettings, WatchSettings

if TYPE_CHECKING:
    import torch

    from impasto_training.recipes.base import GanSettings

Preset = Literal["sample", "paper", "folder", "logos"]
PARAMS = Path("params.yaml")
PRESETS = files("impasto.project") / "presets"


class Params(Settings):
    """The sections of params.yaml. Each entry of `models` overrides `train` for the model of that name.

    Only a recipe knows its keys, and recipes need torch. So these two sections stay plain values, which `training`
    checks, and the commands that train nothing start quickly.
    """

    # No stage depends on this key, so moving a project to another device reruns nothing.
    device: str | None = None
    crawl: CrawlSettings = CrawlSettings()
    dataset: DatasetSettings = DatasetSettings()
    cluster: ClusterSettings = ClusterSettings()
    train: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies defaults.
    models: dict[str, dict[str, Any] | None] = {"main": None}  # noqa: RUF012 - pydantic copies defaults.
    watch: WatchSettings = WatchSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    # The settings of users' own scripts, which check them.
    scripts: dict[str, dict[str, Any] | None] = {}  # noqa: RUF012 - pydantic copies defaults.

    def check_name(self, name: str | None) -> None:
        """Raise an ImpastoError if a name is given that is no entry of `models`."""
        if name is not None and name not in self.models:
            raise ImpastoError(f"params.yaml has no model '{name}'. {suggest(name, self.models)}")

    def training(self, name: str | None) -> "GanSettings":
        """Return the settings of a named model, or of `train` alone."""
        from impasto_training.recipes import validate_settings

        self.check_name(name)
        shared = validate_settings(self.train, "params.yaml", section="train")
        if name is None:
            return shared
        return validate_settings(self.stated_training(name), "params.yaml", section=f"models.{name}")

    def stated_training(self, name: str | None) -> dict[str, Any]:
        """Return the keys that params.yaml states for a named model, or in `train` alone, without any default."""
        overrides = None if name is None else self.models[name]
        return merged(self.train, overrides or {})


def merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `base` with `overrides` in place of its values. A section that both have is merged key by key."""
    result = dict(base)
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result


def parse_params(source: str | bytes) -> Params:
    """Read the text of a params.yaml, and check all of it."""
    params = parse_sections(source)
    for name in params.models:
        params.training(name)
    return params


def parse_sections(source: str | bytes) -> Params:
    """Read the text of a params.yaml, and check all but the training settings, which would need PyTorch."""
    try:
        # YAML 1.2, as DVC reads it: 1e-3 is a number, and a repeated key is an error.
        values = YAML(typ="safe").load(source)
    except YAMLError as error:
        raise ImpastoError(f"params.yaml is not valid YAML: {error}") from None
    params = validate(Params, {} if values is None else values, "params.yaml")
    for name in params.models:
        if not re.fullmatch(r"\w[\w-]*", name, re.ASCII) or name == "dataset":
            raise ImpastoError(f"params.yaml: '{name}' cannot name a model. Use letters, digits, - and _.")
    return params


def preset_text(preset: Preset) -> str:
    """Return a preset's params.yaml, with its comments."""
    return (PRESETS / f"{preset}.yaml").read_text("utf-8")


def load_params() -> Params:
    """Read the working directory's params.yaml. Outside a project, every setting has its default."""
    return parse_sections(PARAMS.read_bytes()) if PARAMS.exists() else Params()


def stage_device(name: str | None = None) -> "torch.device":
    """Return the device on which a stage runs: the one named here, else the one in params.yaml, else the best."""
    from impasto_training.hardware import choose_device

    return choose_device(name or load_params().device)


def with_flags(settings: Validated, **flags: object) -> Validated:
    """Return `settings` with each flag that was given, which is any that is not None, in place of its key."""
    given = {name: value for name, value in flags.items() if value is not None}
    return validate(type(settings), settings.model_dump(exclude_unset=True) | given, "The command line")


def with_arguments(settings: Validated, arguments: dict[str, Any]) -> Validated:
    """Return `settings` with the keyword arguments of a Python call laid over them, section by section."""
    return validate(type(settings), merged(settings.model_dump(exclude_unset=True), arguments), "The settings given")
