"""Comparing the settings that a user asks for with those that an earlier run recorded."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from impasto_training.recipes.base import GanSettings

# Settings by dotted key, as in {"ada.target": 0.6}.
Flat = dict[str, Any]
LEFT_OUT = object()


def flatten(values: Mapping[str, Any], prefix: str = "") -> Flat:
    """Turn nested settings into one dictionary by dotted key, with the values as JSON gives them back."""
    flat: Flat = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = json.loads(json.dumps(value, default=str))
    return flat


def nest(flat: Flat) -> dict[str, Any]:
    """Undo `flatten`."""
    values: dict[str, Any] = {}
    for dotted_key, value in flat.items():
        *sections, key = dotted_key.split(".")
        place = values
        for section in sections:
            place = place.setdefault(section, {})
        place[key] = value
    return values


def identity(settings: GanSettings) -> Flat:
    """Return those of the resolved settings that decide a run's course."""
    return flatten(settings.run_identity().model_dump(mode="json"))


@dataclass(frozen=True)
class Comparison:
    """How a request's settings relate to an earlier run's.

    `settings` are those with which that run would go on. They take the run's value for each key in `kept`, where
    today's default is another. `changed` has the keys that differ all the same, each with its value then and now.
    """

    settings: GanSettings
    kept: Flat
    changed: dict[str, tuple[Any, Any]]


def compare(
    stated: Flat, recorded: Flat, stated_then: Flat | None, resolve: Callable[[Flat], GanSettings]
) -> Comparison:
    """Compare the `stated` settings with an earlier run's `recorded` ones. `resolve` fills in today's defaults.

    A run keeps its recorded value for each key that the user has not touched since, so a changed default never
    restarts it. `stated_then` is what the user stated for that run. Where it is not known, every key that is left out
    now counts as untouched.
    """

    def is_untouched(key: str) -> bool:
        now = stated.get(key, LEFT_OUT)
        return now is LEFT_OUT if stated_then is None else now == stated_then.get(key, LEFT_OUT)

    # The recipe comes first, because it decides which keys there are.
    kept = {}
    if recorded["recipe"] != resolve(stated).recipe and is_untouched("recipe"):
        kept["recipe"] = recorded["recipe"]
    today = identity(resolve(stated | kept))
    if today["recipe"] != recorded["recipe"]:
        return Comparison(resolve(stated), {}, {"recipe": (recorded["recipe"], today["recipe"])})

    kept |= {key: value for key, value in recorded.items() if today.get(key, value) != value and is_untouched(key)}
    settings = resolve(stated | kept)
    now = identity(settings)
    changed = {key: (recorded.get(key), now.get(key)) for key in recorded | now if recorded.get(key) != now.get(key)}
    return Comparison(settings, kept, changed)
