"""The recipes that `train.recipe` can name. A new recipe is one module of this folder, and one entry of `RECIPES`."""

from typing import Annotated, Any

import torch
from pydantic import BeforeValidator, RootModel, SerializeAsAny, ValidationError

from impasto_core.errors import ImpastoError, suggest
from impasto_core.settings import validate
from impasto_dataset.dataset import Dataset
from impasto_training.hardware import choose_dtype
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.recipes.impasto import ImpastoGan
from impasto_training.recipes.logos import Dcgan, Iwgan
from impasto_training.recipes.stylegan import StyleGanAda

RECIPES: dict[str, type[Gan]] = {
    "impasto": ImpastoGan,
    "stylegan2-ada": StyleGanAda,
    "dcgan": Dcgan,
    "dcgan-lc": Dcgan,
    "iwgan": Iwgan,
    "iwgan-lc": Iwgan,
    "iwgan-ac": Iwgan,
}
DEFAULT_RECIPE = "impasto"


def make_recipe(
    settings: GanSettings, dataset: Dataset, device: torch.device, script_recipe: type[Gan] | None = None
) -> Gan:
    """Check the settings against the dataset, and build their recipe with untrained networks on `device`.

    The recipe's `settings` are resolved. Call its `prepare` before the first step. `script_recipe` is a user's own
    subclass, which is built in place of the recipe that the settings name.
    """
    if settings.script is not None and script_recipe is None:
        raise ImpastoError(f"These settings belong to the recipe {settings.script.recipe}. Run the script that has it.")
    settings = settings.resolve(dataset.resolution, len(dataset))
    schema = settings.choose_schema(dataset)
    dtype = choose_dtype(settings.precision, device)
    settings.check(dtype)
    recipe_class = script_recipe or RECIPES[settings.recipe]
    return recipe_class(settings, schema, dataset.resolution, device, dtype)


def parse_settings(values: Any) -> GanSettings:
    """Build the settings of the recipe that the mapping `values` names, or raise a ValueError.

    Models with different recipes share one `train` section, so a key that belongs to other recipes only is checked
    and then left out. A key that no recipe knows is an error.
    """
    if isinstance(values, GanSettings):
        return values
    if not isinstance(values, dict):
        raise ImpastoError("The settings must be keys with values.")
    name = values.get("recipe", DEFAULT_RECIPE)
    if not isinstance(name, str) or name not in RECIPES:
        raise ImpastoError(f"There is no recipe '{name}'. {suggest(str(name), RECIPES)}")
    settings_class = RECIPES[name].settings_class
    own_values = {
        key: value
        for key, value in values.items()
        if key in settings_class.model_fields or not _is_setting_of_any_recipe(key, value)
    }
    return settings_class.model_validate(own_values | {"recipe": name})


def without_script_keys(settings: GanSettings) -> GanSettings:
    """Return a script's settings as those of the recipe that it extends. `script` still lists the keys that it adds."""
    if settings.script is None:
        return settings
    settings_class = RECIPES[settings.recipe].settings_class
    return settings_class.model_validate(settings.model_dump(include=set(settings_class.model_fields)))


def _is_setting_of_any_recipe(key: str, value: object) -> bool:
    """Say whether some recipe has this key. If every recipe that has it refuses the value, raise that error."""
    refusal = None
    for name, recipe in RECIPES.items():
        if key in recipe.settings_class.model_fields:
            try:
                recipe.settings_class.model_validate({"recipe": name, key: value})
            except ValidationError as error:
                refusal = error
            else:
                return True
    if refusal is not None:
        raise refusal
    return False


# The type of a record's field that holds the settings of any recipe.
AnySettings = Annotated[SerializeAsAny[GanSettings], BeforeValidator(parse_settings)]


def validate_settings(values: object, where: str, section: str) -> GanSettings:
    """Parse a `section` of the file `where`, or raise an ImpastoError that names each wrong key within it."""
    return validate(RootModel[dict[str, AnySettings]], {section: values}, where).root[section]
