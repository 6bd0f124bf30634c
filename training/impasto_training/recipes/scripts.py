"""Recipes that a user's own script defines, by subclassing one of Impasto's."""

import inspect
import logging
import sys
import sysconfig
import uuid
from pathlib import Path
from typing import Any

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest
from impasto_core.settings import validate
from impasto_training.recipes import RECIPES
from impasto_training.recipes.base import Gan, GanSettings, Script

log = logging.getLogger("impasto")


def script_settings(recipe: type[Gan], shared: dict[str, Any], own: dict[str, Any], where: str) -> GanSettings:
    """Build the settings of a script's `recipe`, with a record of the script.

    `shared` are the checked keys of the `train` section, of which the recipe takes those that it has. `own` are meant
    for this recipe, so an unknown one is an error, and `where` names their source in it.
    """
    name = _name_of_base(recipe, own.get("recipe", shared.get("recipe")))
    base_class = RECIPES[name].settings_class
    own_class = recipe.settings_class
    for method in ("make_generator", "make_discriminator"):
        if getattr(own_class, method) is not getattr(base_class, method):
            raise ImpastoError(
                f"{own_class.__name__} overrides {method}, so its model would not open without your code. "
                "Other networks need a recipe inside Impasto; docs/contributing.md shows how to add one."
            )
    known = {key: value for key, value in shared.items() if key in own_class.model_fields}
    settings = validate(own_class, known | own | {"recipe": name}, where)
    added = settings.model_dump(mode="json", exclude=set(base_class.model_fields))
    script = Script(recipe=recipe.__name__, code=_code_digest(recipe), settings=added)
    return settings.model_copy(update={"script": script})


def _name_of_base(recipe: type[Gan], stated_name: str | None) -> str:
    """Return the name of the nearest of Impasto's recipes that `recipe` derives from. Some have several names."""
    for base in recipe.__mro__:
        names = [name for name, known in RECIPES.items() if known is base]
        if stated_name in names:
            return str(stated_name)
        if names:
            return names[0]
    raise ImpastoError(f"{recipe.__name__} must be a subclass of one of Impasto's recipes, such as StyleGanAda.")


def _code_digest(recipe: type[Gan]) -> str:
    """Hash the files that define the recipe, the running script, and the user's modules that are loaded beside them."""
    own_classes = [base for base in (*recipe.__mro__, *recipe.settings_class.__mro__) if _is_users_class(base)]
    defining_files = {_file_of(sys.modules.get(base.__module__)) for base in own_classes}
    if None in defining_files:
        log.warning(
            f"{recipe.__name__} is not defined in a file, so a change to it could not be noticed, and its run is "
            "never resumed. Move it to a module, and import it from there."
        )
        return uuid.uuid4().hex[:16]

    files = {path for path in defining_files if path is not None}
    main_file = _file_of(sys.modules["__main__"])
    if main_file is not None and not _is_installed(main_file):
        files.add(main_file)
    folders = {path.parent for path in files}
    for name, module in list(sys.modules.items()):
        path = None if _is_impasto(name) else _file_of(module)
        if path is not None and not folders.isdisjoint(path.parents) and not _is_installed(path):
            files.add(path)
    # Paths are left out, so that the project can move.
    return digest(recipe.__qualname__, sorted(content_digest(path) for path in files))


def _is_impasto(module_name: str) -> bool:
    package, _, _ = module_name.partition(".")
    return package in (
        "impasto",
        *(f"impasto_{part}" for part in ("core", "crawler", "dataset", "training", "evaluation")),
    )


def _is_users_class(kind: type) -> bool:
    package, _, _ = kind.__module__.partition(".")
    return not _is_impasto(package) and package not in ("torch", "pydantic", *sys.stdlib_module_names)


def _file_of(module: object) -> Path | None:
    # Asking a lazy module for an attribute could make it import things.
    name = inspect.getattr_static(module, "__file__", None)
    return Path(name).resolve() if isinstance(name, str) and Path(name).is_file() else None


def _is_installed(path: Path) -> bool:
    """Tell whether a file belongs to Python or its environment, which may lie inside the project."""
    return any(
        path.is_relative_to(Path(sysconfig.get_path(kind)).resolve()) for kind in ("stdlib", "purelib", "scripts")
    )
