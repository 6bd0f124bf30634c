"""A model's training pictures, looked up by the value of a field or by their likeness to a sample."""

from functools import cached_property
from pathlib import Path

from impasto.latents import Latent
from impasto.model import Model
from impasto_dataset.conditions import ConditionTable, Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats
from impasto_evaluation.datasets import check_resolution
from impasto_evaluation.metrics.copies import most_similar, nearest
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.pretrained.lpips import Lpips


class Collection:
    """A dataset seen beside a model. Features and networks load on first use, because they take seconds."""

    def __init__(self, model: Model, dataset: Dataset, settings: EvaluateSettings) -> None:
        check_resolution(model.stored, dataset)
        self.model = model
        self.dataset = dataset
        self._settings = settings
        self._extractor = Extractor(settings.features, model.generator.device)

    @cached_property
    def values(self) -> dict[str, dict[str, Indices]]:
        """For each field with named values, the items that have each value, with the most frequent value first."""
        table = ConditionTable(self.dataset, self.dataset.schema)
        values = {}
        for field, column in table.columns.items():
            if column.names:
                values[field] = {column.names[entry]: items for entry, items in table.members(field).items()}
        return values

    @cached_property
    def _dataset_features(self) -> Floats:
        return self._extractor.of_dataset(self.dataset)

    @cached_property
    def _lpips(self) -> Lpips:
        vgg = self._settings.copies.vgg
        return Lpips(self.model.generator.device, Path(vgg) if vgg else None)

    def nearest(self, latent: Latent) -> list[tuple[int, float | None]]:
        """Return the items most like a latent's picture, each with its LPIPS distance, as `evaluate` finds them.

        If the settings switch the search for copies off, features alone decide, and the distances are None.
        """
        pixels = self.model.space.render(latent.w[None])
        features = self._extractor(1, pixels.__getitem__, "Sample")
        if not self._settings.copies.samples:
            items = most_similar(features, self._dataset_features)[0]
            return [(item, None) for item in items.tolist()]

        device = self.model.generator.device
        found = nearest(pixels, features, self.dataset, self._dataset_features, self._lpips, device)
        return list(zip(found.items[0].tolist(), found.distances[0].tolist(), strict=True))
