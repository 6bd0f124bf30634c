"""Measuring a run's snapshots while it trains, cheaply enough to take only a small share of its time."""

import logging
import time
from statistics import fmean

import numpy as np
import torch

from impasto_core.errors import ImpastoError
from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_evaluation.metrics import distances
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.probes import fit_probes
from impasto_evaluation.settings import WatchSettings
from impasto_training.engine.budget import Progress
from impasto_training.watch.observer import Observer, Sampler

log = logging.getLogger("impasto")

# About what it takes to load the feature network, pass the real pictures through it and measure once, on one core.
START_SECONDS = 6
# About what each further measurement takes at most.
MEASURE_SECONDS = 2
# Probes need more real pictures than the distance needs samples, and an entry needs this many to be probed.
REAL_PER_SAMPLE = 2
MIN_ENTRY_SUPPORT = 10


class SnapshotJudge:
    """Scores a generator against a fixed random part of the dataset. Every call asks for the same seeds and labels."""

    def __init__(self, dataset: Dataset, schema: Schema, settings: WatchSettings, device: torch.device) -> None:
        rng = np.random.default_rng(0)
        part = dataset.select(rng.permutation(len(dataset)) < REAL_PER_SAMPLE * settings.samples)
        self._extractor = Extractor(settings.features, device)
        self._real = self._extractor.of_dataset(part)
        table = ConditionTable(part, schema)
        self._probes = fit_probes(self._real, table, MIN_ENTRY_SUPPORT, rng)
        items = np.resize(rng.permutation(len(part)), settings.samples)
        self._asked = table.draw_fields(items, rng)
        self._c = schema.join({name: drawn.vectors for name, drawn in self._asked.items()}, len(items))

    def score(self, sample: Sampler) -> dict[str, float]:
        """Return the `distance`, the `recall` and, if any field has a probe, the mean `adherence` of the fields.

        The distance is KID, because unlike the Fréchet distance it has no bias on few samples.
        """
        pixels = sample(self._c)
        fake = self._extractor(len(pixels), pixels.__getitem__, label=None)
        rng = np.random.default_rng(0)
        _, recall = distances.precision_and_recall(self._real, fake, len(fake), rng)
        scores = {"distance": distances.kid(self._real, fake, rng), "recall": recall.value}

        by_field = [probe.score(fake, self._asked[name]) for name, probe in self._probes.items()]
        adherences = [score.value for score in by_field if score is not None]
        if adherences:
            scores["adherence"] = fmean(adherences)
        return scores


class QualityObserver(Observer):
    """Measures as many snapshots as fit in `settings.share` of the run's time, evenly spread and always the last.

    A run that is too short to pay for loading the feature network is not measured, and downloads nothing.
    """

    def __init__(self, settings: WatchSettings) -> None:
        self.settings = settings

    def begin(self, dataset: Dataset, schema: Schema, device: torch.device) -> None:
        """Remember what to measure against. Nothing is loaded yet."""
        self._dataset = dataset
        self._schema = schema
        self._device = device
        self._judge: SnapshotJudge | None = None
        # Recall needs more pictures than the rank of the neighbour that it looks at.
        self._is_possible = self.settings.share > 0 and len(dataset) > distances.NEIGHBOUR_RANK
        self._start_seconds = 0.0
        self._measure_seconds: list[float] = []

    def measure(self, sample: Sampler, progress: Progress) -> dict[str, float]:
        """Score this snapshot if there is time for it."""
        if not self._is_possible:
            return {}
        if not self._has_time(progress):
            if progress.is_finished:
                log.info("The run was too short to measure its snapshots. `watch: {share: 1}` measures them anyway.")
            return {}
        if self._judge is None:
            began = time.monotonic()
            try:
                self._judge = SnapshotJudge(self._dataset, self._schema, self.settings, self._device)
            except ImpastoError as error:
                # The extractor's advice names its section of the evaluate stage.
                advice = str(error).replace("evaluate.features", "watch.features")
                log.warning(f"Training goes on without measuring its snapshots. {advice}")
                self._is_possible = False
                return {}
            self._start_seconds = time.monotonic() - began
        began = time.monotonic()
        scores = self._judge.score(sample)
        self._measure_seconds.append(time.monotonic() - began)
        return scores

    def _has_time(self, progress: Progress) -> bool:
        share = self.settings.share
        if share == 1:
            return True
        command_seconds = progress.elapsed_seconds + progress.remaining_seconds
        has_started = bool(self._measure_seconds)
        if progress.is_finished:
            # The end of a long run is measured even if the command that completes it is short.
            return has_started or share * (progress.earlier_seconds + command_seconds) >= START_SECONDS
        if not has_started:
            return share * command_seconds >= START_SECONDS + MEASURE_SECONDS
        cost = min(self._measure_seconds)
        # What is left after the start and the last snapshot is released evenly as the command goes on.
        spare_seconds = share * command_seconds - self._start_seconds - cost
        released_seconds = spare_seconds * progress.elapsed_seconds / command_seconds
        return sum(self._measure_seconds) + cost <= released_seconds
