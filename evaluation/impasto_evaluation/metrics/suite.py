"""Every automatic metric of a generator, or of pictures from anywhere, against one dataset."""

import math
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_dataset.conditions import ConditionTable, Drawn
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Floats
from impasto_evaluation.metrics import copies, distances, no_reference
from impasto_evaluation.metrics.cornia import Cornia
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.indexing import PictureSource, random_subset
from impasto_evaluation.metrics.probes import fit_probes
from impasto_evaluation.metrics.sampler import Centre, Sampler
from impasto_evaluation.score import Score
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.generator import Generator
from impasto_training.pretrained.lpips import Lpips

MIN_PICTURES = 4


class Suite:
    """Scores pictures against a dataset.

    `scores` collects the results under names such as `fid` or `adherence.style`, and `absent` the reason for each
    metric that could not be measured. `neighbour_sheet` shows the samples that come nearest to training pictures.
    """

    def __init__(
        self, dataset: Dataset, settings: EvaluateSettings, device: torch.device, group: ProcessGroup = SINGLE_PROCESS
    ) -> None:
        if len(dataset) < MIN_PICTURES:
            raise ImpastoError(f"{dataset.path} has {len(dataset)} pictures; metrics need at least {MIN_PICTURES}.")
        self.dataset = dataset
        self.settings = settings
        self.device = device
        self.extractor = Extractor(settings.features, device, group)
        self.scores: dict[str, Score] = {}
        self.absent: dict[str, str] = {}
        self.neighbour_sheet: Image.Image | None = None
        self._rng = np.random.default_rng(settings.seed)

        # These load first, so that missing weights stop the run before its long part.
        vgg = Path(settings.copies.vgg) if settings.copies.vgg else None
        self._lpips = Lpips(device, vgg) if settings.copies.samples else None
        self._cornia = Cornia(settings.looks.cornia, device) if settings.looks.cornia else None
        self._real = self.extractor.of_dataset(dataset)

    def score_pictures(self, count: int, pictures: PictureSource) -> Floats:
        """Measure everything that needs no conditions, and return the pictures' features."""
        if count < MIN_PICTURES:
            raise ImpastoError(f"There are {count} pictures to score; metrics need at least {MIN_PICTURES}.")
        fake = self.extractor(count, pictures, "Generated")
        self._record("fid", distances.frechet_score(self._real, fake, self._rng))
        precision, recall = distances.precision_and_recall(self._real, fake, self.settings.subsample, self._rng)
        self._record("precision", precision)
        self._record("recall", recall)
        if self.settings.looks.samples:
            self._score_without_reference(pictures, fake)
        if self._lpips:
            self._score_copies(pictures, fake, self._lpips)
        return fake

    def score_generator(self, generator: Generator, centre: torch.Tensor, has_wildcards: bool) -> None:
        """Measure everything. Most metrics share one pass of untruncated samples, under the items' conditions."""
        table = ConditionTable(self.dataset, generator.schema)
        items = np.resize(self._rng.permutation(len(self.dataset)), self.settings.samples)
        sampler = Sampler(generator, centre, table, items, self._rng, self.settings.seed)
        fake = self.score_pictures(sampler.count, sampler.pictures)
        if generator.schema.fields:
            self._score_joint_distances(table, sampler, fake)
            self._score_intra_distances(table, sampler, fake)
            self._score_adherence(table, sampler, fake, has_wildcards)

    def _record(self, metric: str, score: Score, field: str | None = None) -> None:
        """Keep a score that depends on the feature extractor, under the name that it has for this extractor."""
        name = self.extractor.metric_name(metric)
        self.scores[name if field is None else f"{name}.{field}"] = score

    def _score_without_reference(self, pictures: PictureSource, fake: Floats) -> None:
        """Measure the logo paper's metrics, each beside its value for as many real pictures."""
        settings = self.settings.looks
        rng = np.random.default_rng(self.settings.seed)
        count = min(len(fake), settings.samples)
        fake_pixels = no_reference.gather(pictures, random_subset(len(fake), count, rng))
        real_pixels = no_reference.gather(self.dataset.images, random_subset(len(self.dataset), count, rng))

        def record(name: str, generated: Score, real: Score) -> None:
            self.scores[name] = generated.with_details(real=real.value, real_margin=real.margin)

        ms_ssim = partial(no_reference.pairwise_ms_ssim, pairs=settings.pairs, rng=rng, device=self.device)
        record("ms_ssim", ms_ssim(fake_pixels), ms_ssim(real_pixels))
        record("sharpness", no_reference.sharpness(fake_pixels), no_reference.sharpness(real_pixels))

        if self._cornia:
            record("cornia", self._cornia(fake_pixels), self._cornia(real_pixels))
        else:
            self.absent["cornia"] = "it needs its authors' files; name their folder as evaluate.looks.cornia"

        classifier = self.extractor.class_weights
        if classifier is None:
            self.absent["inception_score"] = "it needs `extractor: inception`"
        else:
            inception_score = partial(no_reference.inception_score, rng=rng)
            record("inception_score", inception_score(fake @ classifier.T), inception_score(self._real @ classifier.T))

    def _score_copies(self, pictures: PictureSource, fake: Floats, lpips: Lpips) -> None:
        numbers = random_subset(len(fake), self.settings.copies.samples, self._rng)
        pixels = pictures(numbers)
        neighbours = copies.nearest(pixels, fake[numbers], self.dataset, self._real, lpips, self.device)
        self.scores["near_copy_rate"] = neighbours.near_copy_rate(self.settings.copies.threshold)
        self.neighbour_sheet = copies.neighbour_sheet(pixels, neighbours, self.dataset)

    def _score_joint_distances(self, table: ConditionTable, sampler: Sampler, fake: Floats) -> None:
        real_c = table.draw(np.arange(len(self.dataset)), self._rng)
        fake_c = sampler.conditions(np.arange(sampler.count))
        alphas = {"fjd": self.settings.fjd_alpha, "fjd_auto": distances.automatic_alpha(self._real, real_c)}
        for metric, alpha in alphas.items():
            self._record(metric, distances.joint_score(self._real, real_c, fake, fake_c, alpha, self._rng))

    def _score_intra_distances(self, table: ConditionTable, sampler: Sampler, fake: Floats) -> None:
        by_field = {}
        for field, asked in sampler.asked.items():
            by_frequency = list(table.members(field, self.settings.min_entry_support).items())
            members = dict(by_frequency[: math.ceil(len(by_frequency) * self.settings.entry_share)])
            score = distances.intra_score(self._real, members, fake, asked.entries, self.settings.shuffles, self._rng)
            if score:
                by_field[field] = score
        if by_field:
            self._record("intra_fid_mean", Score.average_correlated(list(by_field.values())))
        for field, score in by_field.items():
            self._record("intra_fid", score, field)

    def _score_adherence(self, table: ConditionTable, sampler: Sampler, fake: Floats, has_wildcards: bool) -> None:
        """Score each field's probe on the main pass, and in its details on smaller passes under other requests."""
        probes = fit_probes(self._real, table, self.settings.min_entry_support, self._rng)
        if not probes:
            return
        count = min(self.settings.adherence.samples, sampler.count)
        truncated_passes = self._truncated_passes(sampler, count) if count else {}

        for field, probe in probes.items():
            asked = sampler.asked[field]
            score = probe.score(fake, asked)
            if score is None:
                continue
            passes = dict(truncated_passes)
            if count and has_wildcards and len(sampler.asked) > 1:
                alone = partial(sampler.pictures, only=field)
                passes["others_wildcards"] = self.extractor(count, alone, f"{field} alone")

            first_asked = Drawn(asked.vectors[:count], asked.entries[:count])
            others = {"real": probe.real} | {name: probe.score(passes[name], first_asked) for name in passes}
            details = {name: other.value for name, other in others.items() if other}
            self._record("adherence", score.with_details(chance=probe.chance, **details), field)

    def _truncated_passes(self, sampler: Sampler, count: int) -> dict[str, Floats]:
        """Return the features of the first `count` samples under each kind and strength of truncation."""
        passes = {}
        for centre in get_args(Centre):
            for psi in self.settings.adherence.psis:
                pictures = partial(sampler.truncated_pictures, psi=psi, centre=centre)
                passes[f"{centre}_psi_{psi * 100:03.0f}"] = self.extractor(count, pictures, f"psi {psi:g}")
        return passes
