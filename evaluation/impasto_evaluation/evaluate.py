"""The evaluate stage: run the suite of metrics on a model or on a folder of pictures, and write its files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_core.files import digest
from impasto_dataset.build.decoding import decode_pictures
from impasto_dataset.dataset import Dataset
from impasto_dataset.readers.inputs import open_inputs
from impasto_dataset.schema import Schema
from impasto_dataset.settings import DatasetSettings
from impasto_dataset.shards import Shards
from impasto_evaluation.comparison.verdicts import is_built_in
from impasto_evaluation.datasets import check_labels, check_resolution, find_training_dataset
from impasto_evaluation.destination import Destination
from impasto_evaluation.metrics.copies import CopySearch
from impasto_evaluation.metrics.distances import e_art_score
from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.metrics.indexing import PictureSource
from impasto_evaluation.metrics.suite import MIN_PICTURES, Metric, Samples, Suite
from impasto_evaluation.reports.page import EVALUATION, SAMPLE_SHEET, SAMPLES, write_page
from impasto_evaluation.reports.results import (
    HELD_OUT,
    METRICS_FILE,
    RESERVED_KEYS,
    MeasuredModel,
    Results,
    details_path,
)
from impasto_evaluation.reports.sample_sheet import cluster_sheets, sample_sheet
from impasto_evaluation.review import read_e_qual
from impasto_evaluation.score import Score
from impasto_evaluation.settings import AdherenceSettings, EvaluateSettings, NoReferenceSettings
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.hardware import keep_freed_memory
from impasto_training.storage.models import StoredModel, load_model

USUAL_DATASET = Path("data/dataset")
TRAINING_PICTURES_UNKNOWN = "the model's training pictures were not found; name their dataset with --trained-on"


@dataclass(frozen=True)
class Evaluation:
    """What an evaluation found, and where it wrote that."""

    results: Results
    destination: Destination


def evaluate_model(
    name: Path,
    data: Path,
    settings: EvaluateSettings,
    device: torch.device,
    group: ProcessGroup = SINGLE_PROCESS,
    *,
    out: Path | None = None,
    trained_on: Path | None = None,
    extra_metrics: Mapping[str, Metric] | None = None,
) -> Evaluation:
    """Measure a model against the dataset at `data`, and against its held-out part too if it has one.

    `out` is the metrics file. `trained_on` names the dataset that the model learnt from, if it cannot be found by its
    fingerprint. `extra_metrics` are the caller's own, by name.
    """
    model = load_model(name, device)
    dataset = Dataset(data)
    group.agree(digest(model.card.fingerprint, dataset.fingerprint, settings.model_dump()))
    check_resolution(model, dataset)
    check_labels(model, dataset)
    _check_metric_names(extra_metrics or {})
    e_qual = read_e_qual(model)
    training_dataset = _training_dataset(model, dataset, trained_on)
    is_usual = dataset.fingerprint == model.card.dataset_fingerprint or data.resolve() == USUAL_DATASET.resolve()
    destination = Destination.for_model(name, other_dataset=None if is_usual else data, out=out)

    with _claim(destination, group, inputs=[model.folder, data]) as folder:
        extractor = Extractor(settings.features, device, group)
        search = _copy_search(training_dataset, settings, extractor)
        suite = Suite(dataset.training_part(), settings, extractor)
        samples = suite.score_model(model)
        nearest = _score_copies(suite, search, samples)
        suite.score_extra(extra_metrics or {}, samples)
        if e_qual:
            _add_review_scores(suite, e_qual)
        held_out = _held_out_suite(suite, dataset, training_dataset)
        if held_out:
            held_out.score_model(model, suite.probes)

        results = _results(suite, held_out, samples.count, model)
        if group.is_first:
            clusters = cluster_sheets(model, suite.dataset)
            write_page(folder, results, sample_sheet(model, suite.dataset), nearest, clusters)
            results.write(destination.metrics)
    return Evaluation(results, destination)


def evaluate_pictures(
    source: Path,
    data: Path,
    settings: EvaluateSettings,
    device: torch.device,
    group: ProcessGroup = SINGLE_PROCESS,
    *,
    out: Path | None = None,
    trained_on: Path | None = None,
) -> Evaluation:
    """Measure all the pictures of a folder or archive, after squaring and resizing them as the dataset's were.

    Near copies are sought in the dataset `trained_on`, which by default is the one at `data`.
    """
    dataset = Dataset(data)
    training_dataset = Dataset(trained_on) if trained_on else dataset
    if training_dataset.resolution != dataset.resolution:
        raise ImpastoError(f"{trained_on} and {data} hold pictures of different sizes. Build them at one resolution.")
    destination = Destination.for_pictures(source, out)

    with _claim(destination, group, inputs=[source, data]) as folder:
        count, pictures = _read_pictures(source, like=dataset)
        extractor = Extractor(settings.features, device, group)
        search = _copy_search(training_dataset, settings, extractor)
        suite = Suite(dataset.training_part(), settings, extractor)
        samples = suite.score_pictures(count, pictures)
        nearest = _score_copies(suite, search, samples)
        held_out = _held_out_suite(suite, dataset, training_dataset)
        if held_out:
            held_out.score_features(samples.features)

        results = _results(suite, held_out, count, model=None)
        if group.is_first:
            write_page(folder, results, samples=None, nearest=nearest)
            results.write(destination.metrics)
    return Evaluation(results, destination)


@contextmanager
def _claim(destination: Destination, group: ProcessGroup, inputs: list[Path]) -> Iterator[Path]:
    """Check before the work that every output may be written, and yield the folder of the page."""
    METRICS_FILE.check(destination.metrics, inputs)
    METRICS_FILE.check(details_path(destination.metrics))
    SAMPLE_SHEET.check(destination.reports / SAMPLES)
    keep_freed_memory()
    folder = destination.reports / "evaluation"
    with EVALUATION.claim(folder, inputs) if group.is_first else nullcontext():
        yield folder


def _check_metric_names(metrics: Mapping[str, Metric]) -> None:
    for name in metrics:
        if not name.isidentifier() or name in RESERVED_KEYS or is_built_in(name):
            raise ImpastoError(
                f"'{name}' cannot name a metric. Use letters, digits and _, and begin unlike Impasto's own metrics."
            )


def _training_dataset(model: StoredModel, dataset: Dataset, named: Path | None) -> Dataset | None:
    """Return the dataset that the model learnt from, or None if it is not at hand."""
    if named is None and dataset.fingerprint == model.card.dataset_fingerprint:
        return dataset
    path = named or find_training_dataset(model, also_in=[dataset.path.parent])
    if path is None:
        return None
    training_dataset = Dataset(path)
    check_resolution(model, training_dataset)
    return training_dataset


def _read_pictures(source: Path, like: Dataset) -> tuple[int, PictureSource]:
    """Decode the pictures of a folder or archive as a dataset's were, and return their count and a way to get them."""
    with open_inputs(DatasetSettings(images=source, fields={})) as inputs:
        decoded = decode_pictures(source, inputs.pictures, like.resolution, like.manifest.fit)
    dropped = inputs.listing.dropped | decoded.dropped
    if dropped:
        name, reason = next(iter(dropped.items()))
        raise ImpastoError(f"{len(dropped)} of the pictures cannot be scored, such as {name}: {reason}.")
    shards = Shards(decoded.shards)
    rows = np.array([picture.row for picture in decoded.pictures])
    return len(rows), lambda numbers: shards.take(rows[numbers])


def _copy_search(dataset: Dataset | None, settings: EvaluateSettings, extractor: Extractor) -> CopySearch | None:
    """Prepare the search for copies before any sample is drawn, so that missing weights stop the run early."""
    if dataset is None or not settings.copies.samples:
        return None
    return CopySearch(dataset.training_part(), settings.copies, extractor, settings.seed)


def _score_copies(suite: Suite, search: CopySearch | None, samples: Samples) -> Image.Image | None:
    """Add the near-copy rate to the suite's scores, and return the sheet of nearest training pictures."""
    if search is None:
        if suite.settings.copies.samples:
            suite.absent["near_copy_rate"] = TRAINING_PICTURES_UNKNOWN
        return None
    suite.scores["near_copy_rate"], nearest = search(samples.pictures, samples.features)
    return nearest


def _add_review_scores(suite: Suite, e_qual: Score) -> None:
    """Add e_qual, and also e_art if the suite has the two distances that it combines."""
    metric_name = suite.extractor.metric_name
    suite.scores["e_qual"] = e_qual
    intra_fid = suite.scores.get(metric_name("intra_fid_mean"))
    if intra_fid:
        suite.scores[metric_name("e_art")] = e_art_score(intra_fid, suite.scores[metric_name("fjd")], e_qual)


def _held_out_suite(suite: Suite, dataset: Dataset, training_dataset: Dataset | None) -> Suite | None:
    """Return a suite for the dataset's held-out part, without the passes that say nothing new about it."""
    held_out = dataset.held_out_part()
    if held_out is None:
        return None
    obstacle = _why_not_held_out(held_out, training_dataset)
    if obstacle:
        suite.absent["held-out metric"] = obstacle
        return None
    main_pass_only = {"adherence": AdherenceSettings(samples=0), "looks": NoReferenceSettings()}
    return Suite(held_out, suite.settings.model_copy(update=main_pass_only), suite.extractor)


def _why_not_held_out(held_out: Dataset, training_dataset: Dataset | None) -> str | None:
    """Return the reason why a dataset's held-out part cannot serve as one, or None if it can."""
    if len(held_out) < MIN_PICTURES:
        return f"{len(held_out)} pictures are held out, and metrics need {MIN_PICTURES}"
    if training_dataset is None:
        return TRAINING_PICTURES_UNKNOWN
    learnt = set(training_dataset.training_part().items["image_digest"].to_pylist())
    overlap = sum(pixels in learnt for pixels in held_out.items["image_digest"].to_pylist())
    return f"the model learnt from {overlap:,} of the held-out pictures" if overlap else None


def _results(suite: Suite, held_out: Suite | None, sample_count: int, model: StoredModel | None) -> Results:
    """Gather the scores of both parts, with the record of how they were measured."""
    settings = suite.settings
    scores = dict(suite.scores)
    protocol: dict[str, Any] = {
        "pictures": _pictures_digest(suite.dataset),
        "extractor": suite.extractor.identity,
        "subsample": settings.subsample,
        "copy_threshold": settings.copies.threshold,
        "generated": sample_count,
    }
    if model:
        protocol["conditions"] = _conditions_digest(suite.dataset, model.generator.schema, settings)
    if held_out:
        scores |= {HELD_OUT + name: score for name, score in held_out.scores.items()}
        protocol["held_out"] = _pictures_digest(held_out.dataset)
    return Results(
        scores=scores,
        protocol=protocol,
        absent=suite.absent,
        synthetic=model.card.synthetic if model else suite.dataset.manifest.synthetic,
        model=_describe(model) if model else None,
        settings=settings.model_dump(mode="json", exclude={"devices"}),
    )


def _describe(model: StoredModel) -> MeasuredModel:
    card = model.card
    return MeasuredModel(
        fingerprint=card.fingerprint,
        settings=card.settings.model_dump(mode="json"),
        dataset_fingerprint=card.dataset_fingerprint,
        images_seen=card.images_seen,
        history=card.describe_warm_starts(),
    )


def _pictures_digest(dataset: Dataset) -> str:
    return digest(dataset.items["image_digest"].to_pylist())


def _conditions_digest(dataset: Dataset, schema: Schema, settings: EvaluateSettings) -> str:
    """Return a hash of what two evaluations must share for their conditional metrics to be comparable."""
    labels = [dataset.items[name].to_pylist() for name in schema.names]
    entry_settings = settings.model_dump(include={"fjd_alpha", "min_entry_support", "entry_share"})
    return digest(schema.model_dump(), labels, entry_settings)
