"""Scores a generator of the contest against held-out pictures.

The judge is DINOv2, a transformer. Training knows only a ResNet, so no recipe can learn to please it.
"""

import numpy as np
import torch
from PIL import Image

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats
from impasto_dataset.images import Pixels
from impasto_dataset.sheets import sheet
from impasto_evaluation.metrics import distances
from impasto_evaluation.metrics.copies import CopySearch
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.probes import fit_probes
from impasto_evaluation.settings import CopySettings, FeatureSettings
from impasto_training.generator import Generator, sample

# Each held-out picture lends its conditions to this many samples.
SAMPLES_PER_PICTURE = 2
# The side at which DINOv2 sees pictures of each resolution. Larger ones are seen at 224 px.
JUDGED_SIDES = {32: 70, 64: 112}
PROBE_MIN_SUPPORT = 20
SHEET_COLUMNS = 12


class Judge:
    """Asks for samples with the conditions of the held-out pictures, once with only `field` and once with all."""

    def __init__(self, training: Dataset, held_out: Dataset, field: str, device: torch.device) -> None:
        self.training = training
        self.field = field
        self.device = device
        self._extractor = Extractor(FeatureSettings(size=JUDGED_SIDES.get(training.resolution, 224)), device)
        self._real = self._extractor.of_dataset(held_out)
        self._training_features = self._extractor.of_dataset(training)
        self._find_copies = CopySearch(training, CopySettings(), self._extractor, seed=0)

        rng = np.random.default_rng(0)
        self._items = np.tile(np.arange(len(held_out)), SAMPLES_PER_PICTURE)
        self._asked = ConditionTable(held_out, training.schema).draw_fields(self._items, rng)
        self._table = ConditionTable(training, training.schema)
        self._probe = fit_probes(self._training_features, self._table, PROBE_MIN_SUPPORT, rng).get(field)

    def __call__(self, generator: Generator) -> tuple[dict[str, float], Image.Image]:
        """Return the scores by name, and a sheet of unselected samples with only the one field given."""
        pixels, features = self._sample(generator, [self.field])
        scores = self._compare(features, f"{self.field} only") | self._adherence(features)
        near_copy_rate, _ = self._find_copies(pixels.__getitem__, features)
        scores["near copies"] = near_copy_rate.value
        if len(self._asked) > 1:
            _, features = self._sample(generator, list(self._asked))
            scores |= self._compare(features, "all fields")
        return scores, self._sheet(pixels)

    def real_scores(self) -> dict[str, float]:
        """Return what a perfect generator would score, by putting real pictures in the place of its samples."""
        chosen = np.random.default_rng(0).permutation(len(self.training))[: len(self._items)]
        scores = self._compare(self._training_features[chosen], "all fields")
        return scores | self._adherence(self._real[self._items])

    def _sample(self, generator: Generator, fields: list[str]) -> tuple[Pixels, Floats]:
        """Return untruncated samples and their features. The fields that are not named are wildcards."""
        count = len(self._items)
        c = generator.schema.join({name: self._asked[name].vectors for name in fields}, count)
        z = generator.prior.sample(count, torch.Generator().manual_seed(0))
        pixels = sample(generator, z, torch.from_numpy(c))
        return pixels, self._extractor(count, pixels.__getitem__, None)

    def _compare(self, features: Floats, request: str) -> dict[str, float]:
        rng = np.random.default_rng(0)
        _, recall = distances.precision_and_recall(self._real, features, len(self._real), rng)
        return {f"distance, {request}": distances.distance(self._real, features), f"recall, {request}": recall.value}

    def _adherence(self, features: Floats) -> dict[str, float]:
        """A small collection may have too few pictures of each value to fit a probe, and then has no such score."""
        if self._probe is None:
            return {}
        return {"adherence": self._probe.score(features, self._asked[self.field]).value}

    def _sheet(self, pixels: Pixels) -> Image.Image:
        entries = self._asked[self.field].entries
        names = self._table.columns[self.field].names
        rows = [(names[entry], pixels[entries == entry][:SHEET_COLUMNS]) for entry in np.unique(entries[entries >= 0])]
        return sheet(rows, f"Unselected samples, with only the {self.field} given", self.training.manifest.synthetic)
