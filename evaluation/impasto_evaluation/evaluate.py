"""The evaluate stage: run the suite of metrics on a model or on a folder of pictures, and write its files."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, staged
from impasto_dataset.build.decoding import decode_pictures
from impasto_dataset.dataset import Dataset
from impasto_dataset.readers.inputs import open_inputs
from impasto_dataset.schema import Schema
from impasto_dataset.settings import DatasetSettings
from impasto_dataset.shards import Shards
from impasto_evaluation.metrics.distances import e_art_score
from impasto_evaluation.metrics.suite import Suite
from impasto_evaluation.reports.results import METRICS_FILE, Results
from impasto_evaluation.reports.sample_sheet import cluster_sheets, sample_sheet
from impasto_evaluation.review import read_e_qual
from impasto_evaluation.score import Score
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.hardware import keep_freed_memory
from impasto_training.storage.models import load_model


def evaluate_model(
    name: Path,
    data: Path,
    settings: EvaluateSettings,
    out: Path,
    reports: Path,
    device: torch.device,
    group: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """Measure a model against the dataset at `data`. The metrics go to `out`, and the sheets under `reports`."""
    model = load_model(name, device)
    dataset = Dataset(data)
    generator = model.generator
    group.agree(digest(model.card.fingerprint, dataset.fingerprint, settings.model_dump()))
    if dataset.resolution != generator.resolution:
        raise ImpastoError(
            f"The model makes {generator.resolution} px pictures but {dataset.path} holds {dataset.resolution} px "
            f"ones. Build the dataset with --resolution {generator.resolution}."
        )
    # These are quick, and they come first so that a faulty review or a missing field stops the run early.
    e_qual = read_e_qual(model)
    samples = sample_sheet(model, dataset)
    METRICS_FILE.check(out)

    keep_freed_memory()
    suite = Suite(dataset, settings, device, group)
    centre = torch.tensor(model.arrays["centre"], device=generator.device)
    suite.score_generator(generator, centre, has_wildcards=model.card.settings.masking.p > 0)
    if not group.is_first:
        return
    if e_qual:
        _add_review_scores(suite, e_qual)

    _save_picture(samples, reports / "samples.png")
    clusters = reports / "evaluation" / "clusters"
    for stale in clusters.glob("*.png"):
        stale.unlink()
    for cluster, picture in cluster_sheets(model, dataset):
        _save_picture(picture, clusters / f"{cluster}.png")

    protocol = _protocol(suite, settings.samples)
    protocol["conditions"] = _conditions_digest(dataset, generator.schema, settings)
    _write_results(Results(suite.scores, protocol, suite.absent, model.card.synthetic), suite, out, reports)


def evaluate_pictures(
    source: Path,
    data: Path,
    settings: EvaluateSettings,
    out: Path,
    reports: Path,
    device: torch.device,
    group: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """Measure all the pictures of a folder or archive, after squaring and resizing them as the dataset's were."""
    dataset = Dataset(data)
    with open_inputs(DatasetSettings(images=source, fields={})) as inputs:
        decoded = decode_pictures(source, inputs.pictures, dataset.resolution, dataset.manifest.fit)
    if decoded.dropped:
        name, reason = next(iter(decoded.dropped.items()))
        raise ImpastoError(f"{len(decoded.dropped)} of the pictures cannot be scored, such as {name}: {reason}.")
    shards = Shards(decoded.shards)
    rows = np.array([picture.row for picture in decoded.pictures])
    METRICS_FILE.check(out)

    keep_freed_memory()
    suite = Suite(dataset, settings, device, group)
    suite.score_pictures(len(rows), lambda numbers: shards.take(rows[numbers]))
    if group.is_first:
        results = Results(suite.scores, _protocol(suite, len(rows)), suite.absent, dataset.manifest.synthetic)
        _write_results(results, suite, out, reports)


def _add_review_scores(suite: Suite, e_qual: Score) -> None:
    """Add e_qual, and also e_art if the suite has the two distances that it combines."""
    metric_name = suite.extractor.metric_name
    suite.scores["e_qual"] = e_qual
    intra_fid = suite.scores.get(metric_name("intra_fid_mean"))
    if intra_fid:
        suite.scores[metric_name("e_art")] = e_art_score(intra_fid, suite.scores[metric_name("fjd")], e_qual)


def _protocol(suite: Suite, generated: int) -> dict[str, Any]:
    """Return what two evaluations must share for their unconditional metrics to be comparable."""
    settings = suite.settings
    return {
        "pictures": digest(suite.dataset.items["image_digest"].to_pylist()),
        "extractor": suite.extractor.identity,
        "subsample": settings.subsample,
        "copy_threshold": settings.copies.threshold,
        "generated": generated,
    }


def _conditions_digest(dataset: Dataset, schema: Schema, settings: EvaluateSettings) -> str:
    """Return a hash of what two evaluations must share for their conditional metrics to be comparable."""
    labels = [dataset.items[name].to_pylist() for name in schema.names]
    entry_settings = settings.model_dump(include={"fjd_alpha", "min_entry_support", "entry_share"})
    return digest(schema.model_dump(), labels, entry_settings)


def _write_results(results: Results, suite: Suite, out: Path, reports: Path) -> None:
    results.write(out)
    with staged(reports / "evaluation" / "report.md") as partial:
        partial.write_text(results.markdown(), "utf-8")
    nearest = reports / "evaluation" / "nearest.png"
    nearest.unlink(missing_ok=True)
    if suite.neighbour_sheet:
        _save_picture(suite.neighbour_sheet, nearest)


def _save_picture(picture: Image.Image, path: Path) -> None:
    with staged(path) as partial:
        picture.save(partial, optimize=True)
