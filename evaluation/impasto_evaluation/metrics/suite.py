"""Every automatic metric of a generator, or of pictures from anywhere, against one set of real pictures."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from impasto_core.errors import ImpastoError
from impasto_dataset.conditions import ConditionTable, Drawn, Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats
from impasto_evaluation.metrics import distances, no_reference
from impasto_evaluation.metrics.compact import draw_compact, side_by_side
from impasto_evaluation.metrics.cornia import Cornia
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.indexing import PictureSource, random_subset
from impasto_evaluation.metrics.probes import Probe, fit_probes
from impasto_evaluation.metrics.sampler import Centre, Sampler
from impasto_evaluation.score import Score
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.storage.models import StoredModel

MIN_PICTURES = 4


@dataclass(frozen=True)
class Samples:
    """The pictures under test beside the real ones, which is what a metric of your own is given.

    `pictures` returns the samples with the given numbers, from 0 up to `count`, as uint8 [N, H, W, 3], and
    `conditions` their condition vectors, unless they came from a folder. `features` has a row for each sample, and
    `real_features` one for each item of `real`.
    """

    count: int
    pictures: PictureSource
    features: Floats
    real: Dataset
    real_features: Floats
    conditions: Callable[[Indices], Floats] | None = None


Metric = Callable[[Samples], Score | float]


class Suite:
    """Scores pictures against the real pictures of `dataset`.

    `scores` collects the results under names such as `fid` or `adherence.style`, and `absent` the reason for each
    metric that could not be measured. Scoring a model leaves the `probes` that it used.
    """

    def __init__(self, dataset: Dataset, settings: EvaluateSettings, extractor: Extractor) -> None:
        if len(dataset) < MIN_PICTURES:
            raise ImpastoError(f"{dataset.path} has {len(dataset)} pictures; metrics need at least {MIN_PICTURES}.")
        self.dataset = dataset
        self.settings = settings
        self.extractor = extractor
        self.scores: dict[str, Score] = {}
        self.absent: dict[str, str] = {}
        self.probes: dict[str, Probe] | None = None
        self._rng = np.random.default_rng(settings.seed)
        # This loads first, so that missing files stop the run before its long part.
        self._cornia = Cornia(settings.looks.cornia, extractor.device) if settings.looks.cornia else None
        self._real = extractor.of_dataset(dataset)

    def score_pictures(self, count: int, pictures: PictureSource) -> Samples:
        """Measure everything that needs no conditions."""
        if count < MIN_PICTURES:
            raise ImpastoError(f"There are {count} pictures to score; metrics need at least {MIN_PICTURES}.")
        fake = self.extractor(count, pictures, "Generated")
        self.score_features(fake)
        if self.settings.looks.samples:
            self._score_without_reference(pictures, fake)
        return Samples(count=count, pictures=pictures, features=fake, real=self.dataset, real_features=self._real)

    def score_features(self, fake: Floats) -> None:
        """Measure the Fréchet distance, precision and recall of pictures whose features are at hand."""
        self._record("fid", distances.frechet_score(self._real, fake, self._rng))
        precision, recall = distances.precision_and_recall(self._real, fake, self.settings.subsample, self._rng)
        self._record("precision", precision)
        self._record("recall", recall)

    def score_model(self, model: StoredModel, probes: dict[str, Probe] | None = None) -> Samples:
        """Measure a model. Most metrics share one pass of untruncated samples, under the conditions of the items.

        The probes of adherence are fitted on this suite's real pictures, unless `probes` are given.
        """
        table = ConditionTable(self.dataset, model.generator.schema)
        items = np.resize(self._rng.permutation(len(self.dataset)), self.settings.samples)
        sampler = Sampler(model, table, items, self._rng, self.settings.seed)
        samples = self.score_pictures(sampler.count, sampler.pictures)
        if table.columns:
            self._score_joint_distances(table, sampler, samples.features)
            self._score_intra_distances(table, sampler, samples.features)
            if probes is None:
                probes = fit_probes(self._real, table, self.settings.min_entry_support, self._rng)
            self.probes = probes
            self._score_adherence(probes, sampler, samples.features)
        return replace(samples, conditions=sampler.conditions)

    def score_extra(self, metrics: Mapping[str, Metric], samples: Samples) -> None:
        """Measure a user's own metrics. One that returns a plain number has a margin of 0."""
        for name, metric in metrics.items():
            result = metric(samples)
            score = result if isinstance(result, Score) else Score(float(result))
            if all(map(math.isfinite, [score.value, score.margin, *score.details.values()])):
                self.scores[name] = score
            else:
                self.absent[name] = "it was not a finite number"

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

        ms_ssim = partial(no_reference.pairwise_ms_ssim, pairs=settings.pairs, rng=rng, device=self.extractor.device)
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

    def _score_joint_distances(self, table: ConditionTable, sampler: Sampler, fake: Floats) -> None:
        real_c = side_by_side(draw_compact(table, np.arange(len(self.dataset)), self._rng))
        fake_c = side_by_side(sampler.asked)
        joint_score = partial(distances.joint_score, self._real, real_c, fake, fake_c, rng=self._rng)
        at_papers_alpha = joint_score(alpha=self.settings.fjd_alpha)
        at_automatic_alpha = joint_score(alpha=distances.automatic_alpha(self._real, real_c))
        # The paper's alpha barely notices ignored conditions, so the other form is listed first.
        self._record("fjd_auto", at_automatic_alpha)
        self._record("fjd", at_papers_alpha)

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

    def _score_adherence(self, probes: dict[str, Probe], sampler: Sampler, fake: Floats) -> None:
        """Score each field's probe on the main pass, and in its details on smaller passes under other requests."""
        count = min(self.settings.adherence.samples, sampler.count)
        truncated_passes = self._truncated_passes(sampler, count) if count and probes else {}

        for field, asked in sampler.asked.items():
            probe = probes.get(field)
            score = probe.score(fake, asked) if probe else None
            if probe is None or score is None:
                self.absent[f"adherence.{field}"] = (
                    f"too few of its values have the {self.settings.min_entry_support} pictures "
                    "that evaluate.min_entry_support asks for"
                )
                continue
            passes = dict(truncated_passes)
            if count and sampler.has_wildcards and len(sampler.asked) > 1:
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
