"""Starting a run from the networks of a stored model."""

from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_dataset.dataset import Dataset
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.storage.models import StoredModel
from impasto_training.storage.transfer import transfer


def fine_tuning_settings(settings: GanSettings, source: StoredModel, dataset: Dataset, out: Path) -> GanSettings:
    """Check that `source` can be fine-tuned on the dataset, and return the settings with which it is.

    The source decides the networks' sizes, and its fingerprint stands for its path from here on.
    """
    card = source.card
    if card.resolution != dataset.resolution:
        raise ImpastoError(
            f"{settings.start_from} makes {card.resolution} px pictures. "
            f"Build the dataset with --resolution {card.resolution}."
        )
    if source.folder.resolve() == out.resolve():
        raise ImpastoError(f"Fine-tuning would replace {out}, the model that it starts from. Give another --out.")
    recipe = card.settings.recipe
    if recipe != settings.recipe:
        raise ImpastoError(f"{settings.start_from} was trained as {recipe}. Set `recipe: {recipe}`.")
    settings.check_fine_tuning(card.condition_schema, settings.choose_schema(dataset))
    return settings.with_networks_of(card.settings).model_copy(update={"start_from": card.fingerprint})


def take_over(recipe: Gan, source: StoredModel) -> None:
    """Copy the source's weights into the recipe's networks, as far as they fit."""
    source_schema = source.generator.schema
    transfer(source.generator, source_schema, recipe.generator, recipe.schema)
    recipe.average.load_state_dict(recipe.generator.state_dict())
    discriminator = source.discriminator()
    if discriminator is not None:
        transfer(discriminator.to(recipe.device), source_schema, recipe.discriminator, recipe.schema)
