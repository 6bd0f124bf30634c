"""A model's training pictures: by field, and by nearness to a sample."""

from functools import cached_property
from pathlib import Path

import numpy as np

from impasto.latents import Latent
from impasto.model import Model
from impasto_core.errors import ImpastoError
from impasto_core.folders import DATASET
from impasto_dataset.conditions import ConditionTable, Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Floats
from impasto_evaluation.metrics.copies import most_similar, nearest
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.pretrained.lpips import Lpips


def find_dataset(model: Model) -> Path | None:
    """The one that the model learnt from, if it lies in the working directory's data/ or the project's."""
    folders = [folder for root in (Path(), model.path.parent.parent) for folder in sorted(root.glob("data/*"))]
    own = (
        f
        for f in folders
        if DATASET.holds(f) and DATASET.read_header(f)["fingerprint"] == model.card.dataset_fingerprint
    )
    return next(own, None)


class Collection:
    """`values` maps each field to its named values, the most frequent first, and those to their items."""

    def __init__(self, model: Model, dataset: Dataset, settings: EvaluateSettings) -> None:
        if dataset.resolution != model.card.resolution:
            raise ImpastoError(f"The model makes {model.card.resolution} px pictures, but {dataset.path} holds others.")
        self.model, self.dataset, self._settings = model, dataset, settings
        self._extractor = Extractor(settings.features, model.generator.device)

    @cached_property
    def values(self) -> dict[str, dict[str, Indices]]:
        table = ConditionTable(self.dataset, self.dataset.schema)
        return {
            field: {column.names[entry]: items for entry, items in table.members(field).items()}
            for field, column in table.columns.items()
            if column.names
        }

    @cached_property
    def _features(self) -> Floats:
        return self._extractor.of_dataset(self.dataset)

    @cached_property
    def _lpips(self) -> Lpips:
        return Lpips(self.model.generator.device, Path(vgg) if (vgg := self._settings.copies.vgg) else None)

    def nearest(self, latent: Latent) -> list[tuple[int, float | None]]:
        """Items with their LPIPS distances, as `evaluate` finds them; by features alone if it does without LPIPS."""
        pixels = np.array([*self.model.pictures([latent])])
        features = self._extractor(1, pixels.__getitem__, "Sample")
        if not self._settings.copies.samples:
            return [(item, None) for item in most_similar(features, self._features)[0].tolist()]
        found = nearest(pixels, features, self.dataset, self._features, self._lpips, self.model.generator.device)
        return list(zip(found.items[0].tolist(), found.distances[0].tolist(), strict=True))
