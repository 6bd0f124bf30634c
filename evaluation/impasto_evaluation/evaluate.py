"""The evaluate stage: run the suite on a model or on a folder of pictures, and write its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, staged, weights_identity, write_json
from impasto_dataset.build.decoding import decode_pictures
from impasto_dataset.dataset import Dataset
from impasto_dataset.readers.inputs import open_inputs
from impasto_dataset.settings import DatasetSettings
from impasto_dataset.shards import Shards
from impasto_evaluation.metrics.distances import Score, e_art
from impasto_evaluation.metrics.suite import Suite
from impasto_evaluation.reports.results import FORMAT, markdown
from impasto_evaluation.reports.sample_sheet import cluster_sheets, sample_sheet
from impasto_evaluation.review import read_e_qual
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
    world: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """Write the metrics to `out`, and the sheets and report under `reports`."""
    model, dataset = load_model(name, device), Dataset(data)
    generator = model.generator
    world.agree(digest(model.card.fingerprint, dataset.fingerprint, settings.model_dump()))
    if dataset.resolution != generator.resolution:
        raise ImpastoError(
            f"The model makes {generator.resolution} px pictures but {dataset.path} holds {dataset.resolution} px "
            f"ones. Build the dataset with --resolution {generator.resolution}."
        )
    e_qual, samples = read_e_qual(model.card.fingerprint), sample_sheet(model, dataset)
    suite = _start(dataset, settings, device, out, world)
    centre = torch.tensor(model.arrays["centre"], device=generator.device)
    suite.score_generator(generator, centre, has_wildcards=model.card.settings.masking.p > 0)
    if not world.is_first:
        return
    if e_qual:
        suite.scores["e_qual",] = e_qual
        if intra := suite.scores.get((suite.name("intra_fid_mean"),)):
            fjd = suite.scores[suite.name("fjd"),]
            value = e_art(intra.value, fjd.value, e_qual.value)
            highest = e_art(intra.value + intra.margin, fjd.value + fjd.margin, e_qual.value - e_qual.margin)
            suite.scores[suite.name("e_art"),] = Score(value, highest - value)
    _save(samples, reports / "samples.png")
    for stale in reports.glob("evaluation/clusters/*.png"):
        stale.unlink()
    for cluster, picture in cluster_sheets(model, dataset):
        _save(picture, reports / "evaluation" / "clusters" / f"{cluster}.png")
    labels = [dataset.items[name].to_pylist() for name in generator.schema.names]
    per_entry = settings.model_dump(include={"fjd_alpha", "min_entry_support", "entry_share"})
    protocol = {"generated": settings.samples, "conditions": digest(generator.schema.model_dump(), labels, per_entry)}
    _write(suite, model.card.synthetic, protocol, out, reports)


def evaluate_pictures(
    source: Path,
    data: Path,
    settings: EvaluateSettings,
    out: Path,
    reports: Path,
    device: torch.device,
    world: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """As `evaluate_model`, for all pictures of a folder or archive, squared and resized as the dataset's were."""
    dataset = Dataset(data)
    with open_inputs(DatasetSettings(images=source, fields={})) as inputs:
        decoded = decode_pictures(source, inputs.pictures, dataset.resolution, dataset.manifest.fit)
    if decoded.dropped:
        name, reason = next(iter(decoded.dropped.items()))
        raise ImpastoError(f"{len(decoded.dropped)} of the pictures cannot be scored, such as {name}: {reason}.")
    shards, rows = Shards(decoded.shards), np.array([picture.row for picture in decoded.pictures])
    suite = _start(dataset, settings, device, out, world)
    suite.score_pictures(len(rows), lambda numbers: shards.take(rows[numbers]))
    if world.is_first:
        _write(suite, dataset.manifest.synthetic, {"generated": len(rows)}, out, reports)


def _start(dataset: Dataset, settings: EvaluateSettings, device: torch.device, out: Path, world: ProcessGroup) -> Suite:
    if out.exists() and (out.is_dir() or FORMAT.encode() not in out.read_bytes()[:200]):
        raise ImpastoError(
            f"{out} exists and is no metrics file of Impasto's. Give a new file, such as metrics/a.json."
        )
    keep_freed_memory()
    return Suite(dataset, settings, device, world)


def _save(picture: Image.Image, path: Path) -> None:
    with staged(path) as partial:
        picture.save(partial, optimize=True)


def _write(suite: Suite, synthetic: bool, protocol: dict[str, object], out: Path, reports: Path) -> None:
    """`protocol` holds what two files must share for their numbers to be comparable."""
    settings, weights = suite.settings, suite.settings.features.weights
    protocol = {
        "pictures": digest(suite.dataset.items["image_digest"].to_pylist()),
        "extractor": digest(suite.name("fid"), weights and weights_identity(weights)),
        "subsample": settings.subsample,
        "copy_threshold": settings.copies.threshold,
    } | protocol
    values = _nested({name: score.value for name, score in suite.scores.items()})
    details = _nested({name: {"margin": score.margin} | score.context for name, score in suite.scores.items()})
    results = {"format": FORMAT, "synthetic": synthetic, **values, "details": details, "protocol": protocol}
    write_json(out, results | ({"absent": suite.absent} if suite.absent else {}))
    with staged(reports / "evaluation" / "report.md") as partial:
        partial.write_text(markdown(results | {"absent": suite.absent}), "utf-8")
    (nearest := reports / "evaluation" / "nearest.png").unlink(missing_ok=True)
    if suite.neighbours:
        _save(suite.neighbours, nearest)


def _nested(flat: Mapping[tuple[str, ...], object]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for (name, *field), value in flat.items():
        (nested.setdefault(name, {}) if field else nested)[field[0] if field else name] = _rounded(value)
    return nested


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    return float(f"{value:.5g}") if isinstance(value, float) else value
